"""Installs into new virtual environments, outside the checkout."""

import shutil
import sys
import types
import zipfile

import pytest
from processes import output_of
from releases import build_with_cmake, check
from toolchain import ROOT
from working_tree import commit_working_tree


def install(requirement, folder, *options):
    check(sys.executable, "-m", "venv", folder / "venv")
    interpreter = folder / "venv/bin/python"
    packages = [requirement, "ipykernel", "nbclient"]
    check(interpreter, "-m", "pip", "install", *options, *packages, cwd=folder)
    return interpreter


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """An install from git, and the wheel that pip built for it.

    pip keeps the wheel of a commit in its cache, so one build serves both tests. It is not
    optimised, to save time: test_conda.py installs as a user would.
    """
    folder = tmp_path_factory.mktemp("from_git")
    repository, cache = folder / "ironpickle.git", folder / "cache"
    requirement = f"git+{repository.as_uri()}@{commit_working_tree(repository)}"
    interpreter = install(requirement, folder, "--cache-dir", cache, "-Ccmake.build-type=None")
    (wheel,) = cache.rglob("ironpickle-*.whl")
    return types.SimpleNamespace(interpreter=interpreter, wheel=wheel)


def run_demo(interpreter, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    assert b"identical, bit for bit" in check(interpreter, "examples/notebook/demo.py", cwd=folder)


def test_the_wheel_runs_the_demo_and_serves_an_outside_cmake_project(from_git, tmp_path):
    with zipfile.ZipFile(from_git.wheel) as archive:
        names = {name.removeprefix("ironpickle/") for name in archive.namelist()}
    assert {
        "py.typed",
        "_native.pyi",
        "include/cereal/cereal.hpp",
        "licenses/cereal.txt",
        "licenses/pybind11.txt",
    } <= names

    interpreter = install(from_git.wheel, tmp_path)
    run_demo(interpreter, tmp_path)
    assert check(interpreter.with_name("ironpickle"), "keygen", tmp_path / "key").startswith(b"ed")
    package = check(interpreter, "-m", "ironpickle", "--cmake-dir", text=True).strip()
    built = build_with_cmake(
        tmp_path / "examples", tmp_path / "built", f"-Dironpickle_DIR={package}"
    )
    sent = output_of(
        [built / "courier", "send-model", built / "liblayers.so", tmp_path / "message"]
    )
    digest, output = sent.decode().split("\n", 1)
    (built / "liblayers.so").unlink()
    assert (
        output_of([built / "courier", "run-model", tmp_path / "message", digest]).decode() == output
    )


def test_an_install_from_git_runs_the_demo(from_git, tmp_path):
    run_demo(from_git.interpreter, tmp_path)
