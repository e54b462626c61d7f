"""How a build finds what it needs, and what it says when it cannot. No test here compiles ours."""

import os
import shutil
import sys

import pytest
from processes import error_of, output_of
from toolchain import ROOT, Toolchain

NO_NETWORK = ["unshare", "--map-root-user", "--net"]


def configure(folder, *definitions):
    return [*NO_NETWORK, "cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions]


def test_a_users_build_passes_over_a_library_that_is_too_old_and_has_no_warnings(tmp_path):
    (tmp_path / "old/include").mkdir(parents=True)
    (tmp_path / "old/include/xxhash.h").write_text("#define XXH_VERSION_NUMBER 703\n")
    printed = output_of(configure(tmp_path / "built", f"-DCMAKE_PREFIX_PATH={tmp_path}/old"))
    assert b"Found xxhash: " in printed
    rules = (tmp_path / "built/build.ninja").read_text()
    assert f"{tmp_path}/old/include" not in rules
    assert " -w " in rules
    assert "-Wall" not in rules


def test_every_library_that_cannot_be_had_is_named_with_its_remedy(tmp_path):
    sources = tmp_path / "my sources"
    (sources / "cereal-1.3.2/include/cereal").mkdir(parents=True)
    (sources / "v0.8.3.tar.gz").write_text("not the pinned xxHash")
    command = configure(tmp_path / "built", "-DIRONPICKLE_PINNED=ON")
    error = error_of(command, env={"IRONPICKLE_SOURCES": sources})
    for words in ["libboost-context-dev", "libsodium-dev", "v0.8.3.tar.gz", "IRONPICKLE_SOURCES"]:
        assert words in error
    assert "cereal" not in error


def test_pkg_config_links_a_program_to_the_installed_package(tmp_path):
    folder = output_of([sys.executable, "-m", "ironpickle", "--pkg-config-dir"]).decode().strip()
    flags = output_of(
        ["pkg-config", "--cflags", "--libs", "ironpickle"], env={"PKG_CONFIG_PATH": folder}
    )
    (tmp_path / "host.cpp").write_text("""
        #include <ironpickle/core/tensor.hpp>
        int main() { return ironpickle::Tensor::zeros({2, 3}).size() == 6 ? 0 : 1; }
    """)
    output_of([Toolchain().run(tmp_path / "host", tmp_path / "host.cpp", *flags.decode().split())])


@pytest.fixture
def programs(tmp_path):
    """A machine's whole path. It has no package manager, no sudo, and no compiler."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in "bash", "cat", "cmake", "dirname", "grep", "mkdir", "realpath", "sort":
        (folder / name).symlink_to(shutil.which(name))
    return folder


def add_program(folder, name, text):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def make(programs, *arguments, **variables):
    """The command, with nothing of the make or the conda environment that runs these tests."""
    folder = programs.parent
    settings = [f"{name}={value}" for name, value in {"PATH": programs, **variables}.items()]
    command = [shutil.which("make"), "-C", ROOT, "JOBS=1", f"VENV={folder}/venv", *arguments]
    return ["env", "-i", *settings, *command]


def test_an_unknown_system_is_told_exactly_what_it_lacks(programs):
    error = error_of(make(programs, "demo", f"PYTHON={sys.executable}"))
    assert [line.strip() for line in error.splitlines() if line.startswith("  ")] == [
        "the program g++ (on Debian: g++)",
        "the program ninja (on Debian: ninja-build)",
    ]
    assert "conda" in error


def test_a_python_that_is_too_old_is_named(programs):
    for name in "g++", "ninja":
        add_program(programs, name, "")
    add_program(programs, "python3", 'case "$2" in *version_info*) exit 1;; esac')
    assert "Python 3.11 or later: python3 is older" in error_of(make(programs, "demo"))


def test_debian_without_sudo_is_told_what_to_install(programs):
    add_program(
        programs, "dpkg-query", 'case "$3" in libsodium-dev) exit 1;; esac; echo ok installed'
    )
    add_program(programs, "id", "echo 1000")
    assert "sudo, to install Debian's libsodium-dev\n" in error_of(make(programs, "demo"))


def test_an_active_conda_environment_gets_everything_from_conda_forge_once(programs):
    log = programs.parent / "log"
    add_program(programs, "conda", f'echo "$@" >>{log}; mkdir -p "$5/conda-meta"')
    for _ in range(2):
        output_of(make(programs, "system", CONDA_PREFIX=os.devnull))
    create, install = (line.split() for line in log.read_text().splitlines())
    assert (create[0], create[4], install[0]) == ("create", f"{programs.parent}/venv", "install")
    assert {"conda-forge", "python", "gxx", "cereal", "libboost-devel", "libsodium"} <= {*install}
