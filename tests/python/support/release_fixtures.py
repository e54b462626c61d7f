"""Each release, built from its commit, and what it builds and writes. A conftest imports these."""

import sys
import tempfile
import types
from pathlib import Path

import pytest
from once import built_once
from processes import output_of
from releases import COMMITS, build_with_cmake, export, install_unoptimised
from toolchain import PYTHON, ROOT, Toolchain, in_parallel


@pytest.fixture(scope="session", params=COMMITS)
def release(request, tmp_path_factory):
    """A released `commit`, its exported `source`, and a `site` folder to put in PYTHONPATH.

    `site/ironpickle` is that release's Python package, with its `include` and `lib` folders.
    """
    commit = request.param

    def build(folder):
        install_unoptimised(export(commit, folder / "source"), folder / "site")

    folder = built_once(tmp_path_factory, f"release-{commit}", build)
    return types.SimpleNamespace(commit=commit, source=folder / "source", site=folder / "site")


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    """The folder of the release's courier and plugin, built against that release."""
    return build_with_cmake(
        release.source / "examples",
        tmp_path_factory.mktemp("examples"),
        f"-DCMAKE_PREFIX_PATH={release.site}/ironpickle",
        targets=["courier", "layers"],
    )


@pytest.fixture(scope="module")
def compiled(release, tmp_path_factory):
    """The items that a build of the release writes. The libraries that they came from are gone."""
    folder, package = tmp_path_factory.mktemp("stored"), release.site / "ironpickle"
    flags = ["-shared", "-O0", f"-isystem{package}/include", package / "lib/libironpickle.so.1"]
    build, sources = Toolchain().run, ROOT / "tests/stored/native"
    with tempfile.TemporaryDirectory() as built:
        libraries = in_parallel(
            lambda: build(Path(built, "libstored.so"), sources / "plugin.cpp", *flags),
            lambda: build(Path(built, "stored_module.so"), sources / "module.cpp", *flags, *PYTHON),
        )
        command = [sys.executable, sources.parent / "write.py", folder, "compiled"]
        report = output_of(command, files=libraries, env={"PYTHONPATH": release.site})
    assert report.decode().endswith(f"written by {package}\n")
    return folder / "compiled"
