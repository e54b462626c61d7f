"""Each way to install the Python package, in new conda-forge environments outside the checkout."""

import json
import os
import re
import subprocess
import zipfile

import pytest
from doc_examples import run_cells
from environments import environment, pip_install
from pinned_sources import pinned_sources
from releases import check
from toolchain import ROOT
from working_tree import commit_working_tree

import ironpickle as ip

README = ROOT / "README.md"
# The environment is not active, and the system's compiler is out of reach.
ALONE = {"PATH": "/nonexistent", "CXX": ""}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from the source archive."""
    folder = tmp_path_factory.mktemp("dist")
    check(ROOT / "scripts/wheel.sh", "3.14", folder, env=os.environ | pinned_sources())
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_is_manylinux_2_28_and_needs_only_the_c_and_cpp_runtimes(wheel, tmp_path):
    report = check(ROOT / "build/wheel/python-3.14/bin/auditwheel", "show", wheel, text=True)
    [minor] = re.findall(
        r'consistent with the following platform tag: "manylinux_2_(\d+)', " ".join(report.split())
    )
    assert int(minor) <= 28
    assert "manylinux_2_28" in wheel.name

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    package = tmp_path / "ironpickle"
    licences = {file.stem for file in (package / "licenses").iterdir()}
    assert licences == {"cereal", "dlpack", "pybind11", "sodium", "xxhash"}
    binaries = [*package.glob("_native*.so"), package / "lib/libironpickle.so.1"]
    links = check("readelf", "--dynamic", *binaries, text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([\w+]+)", links))
    assert (
        {"c", "stdc++"}
        <= needed
        <= {"c", "dl", "gcc_s", "ironpickle", "ld", "m", "pthread", "stdc++"}
    )
    assert set(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", links)) == {"$ORIGIN/lib"}


def test_the_wheel_runs_the_first_example_with_condas_compiler(wheel, tmp_path):
    programs = environment(tmp_path / "environment", "python=3.14", "pip", "cxx-compiler")
    pip_install(programs, wheel, "ipython")
    run_cells(README, programs / "python", env=ALONE)


# 3.14.0 checks stacks in a way of its own, and 3.14.3 has the incremental collector.
@pytest.mark.parametrize("version", ["3.14.0", "3.14.3"])
def test_the_wheel_serves_earlier_patch_releases_with_the_systems_compiler(
    wheel, version, tmp_path
):
    programs = environment(tmp_path / "environment", f"python={version}", "pip")
    pip_install(programs, wheel, "ipython", "pybind11", "pytest", "pytest-xdist")
    run_cells(README, programs / "python")
    tests = ["limits/test_interpreter.py", "objects/test_collection.py"]
    pytest_ = [programs / "pytest", "-p", "no:cacheprovider", "-m", "not slow"]
    check(*pytest_, *tests, cwd=ROOT / "tests/python")


def test_an_install_from_git_runs_the_first_example(tmp_path):
    """The environment has no library, and no build tool but its compiler."""
    programs = environment(tmp_path / "environment", "python=3.14", "pip", "cxx-compiler")
    repository = tmp_path / "ironpickle.git"
    commit_working_tree(repository)
    active = os.environ | pinned_sources() | {"PATH": f"{programs}:{os.environ['PATH']}"}
    result = subprocess.run(
        [programs / "pip", "install", "--verbose", f"git+{repository.as_uri()}", "ipython"],
        env=active, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout[-5000:]
    assert len(re.findall(r"-- Using \S+: ", result.stdout)) == 5
    run_cells(README, programs / "python", env=ALONE)


def test_the_recipe_builds_and_passes_its_own_tests(tmp_path):
    programs = environment(ROOT / "build/conda/rattler-build", "rattler-build")
    build = [programs / "rattler-build", "build", "--recipe", ROOT / "conda"]
    check(*build, "--channel", "conda-forge", "--output-dir", tmp_path, cwd=tmp_path)
    [index] = tmp_path.glob("linux-*/repodata.json")
    [package] = json.loads(index.read_text())["packages.conda"].values()
    assert (package["name"], package["version"]) == ("ironpickle", ip.__version__)
