"""Twenty builds of a plugin that links a real OpenBLAS, from the wheels of SciPy and NumPy."""

import importlib.metadata
import shutil

import pytest
from rebuilds import rebuilt
from witnesses import Witnesses, runpath

# OpenBLAS starts one thread fewer than this, if the machine has two processors.
TWO_THREADS = {"OPENBLAS_NUM_THREADS": 2}


def measured(wheel, tmp_path, tmp_path_factory):
    """The library's size, and the sender's and the receiver's reports."""
    make = Witnesses.made_in(tmp_path / "sender", tmp_path_factory)
    shutil.copytree(
        importlib.metadata.distribution(wheel).locate_file(f"{wheel}.libs"), make.folder
    )
    (blas,) = make.folder.glob("*openblas*")
    plugin = make.plugin(blas, runpath("$ORIGIN"), tag="build-00")
    return blas.stat().st_size, rebuilt(plugin, 20, f"share=['{blas.name}']", TWO_THREADS)


@pytest.mark.parametrize(("wheel", "copies"), [("scipy", 1), ("numpy", 0)])
def test_twenty_builds_hold_one_openblas_and_it_is_numpys_if_they_link_that(
    wheel, copies, tmp_path, tmp_path_factory
):
    size, reports = measured(wheel, tmp_path, tmp_path_factory)
    for report in reports:
        print(wheel, size, report.first, report.others)
        assert (report.first["cache"] // size, report.first["threads"]) == (copies, copies)
        assert report.others["threads"] == 0
        assert max(report.others["cache"], report.others["memory"]) < size
