"""The commits whose plugins and messages must load today."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from processes import run
from toolchain import ROOT

_LINES = (ROOT / "tests/released-commits.txt").read_text().splitlines()
COMMITS = [line.split()[0] for line in _LINES if line.strip() and not line.startswith("#")]
LIBRARY = "libironpickle.so.1"


def check(*command, **options):
    result = subprocess.run(command, capture_output=True, **options)
    assert result.returncode == 0, (result.stdout[-3000:], result.stderr[-3000:])
    return result.stdout


def export(commit, folder):
    lookup = ["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"]
    if subprocess.run(lookup, capture_output=True).returncode != 0:
        pytest.fail(
            f"this checkout lacks {commit}, a release in tests/released-commits.txt. "
            "Clone the whole history, or run: git fetch --unshallow",
            pytrace=False,
        )
    folder.mkdir()
    check("tar", "-x", "-C", folder, input=check("git", "-C", ROOT, "archive", commit))
    return folder


def install_unoptimised(source, site):
    """Puts the tree's Python package in `site`, with as little compiling as it can."""
    definitions = {
        "CMAKE_UNITY_BUILD": "ON",
        "CMAKE_UNITY_BUILD_BATCH_SIZE": 0,
        "CMAKE_DISABLE_PRECOMPILE_HEADERS": "ON",
        "CMAKE_PROJECT_ironpickle_INCLUDE": Path(__file__).with_name("release_unity.cmake"),
    }
    check(
        *(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"),
        *("--target", site, "-Ccmake.build-type=None"),
        *(f"-Ccmake.define.{name}={value}" for name, value in definitions.items()),
        source,
    )


def build_with_cmake(source, folder, *definitions, targets=("all",)):
    check(
        "cmake", "-S", source, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", *definitions
    )
    check("cmake", "--build", folder, "--target", *targets)
    return folder


def on_library(package, *command, files=(), env=None):
    """The command's output. It must have loaded the library of `package`, and no other copy."""
    loader = {"LD_LIBRARY_PATH": package / "lib", "LD_BIND_NOW": 1, "LD_DEBUG": "files"}
    result = run(command, files=files, env=loader | (env or {}))
    log = result.stderr.decode()
    assert result.returncode == 0, log[-3000:]
    loaded = re.findall(r"calling init: (.*/libironpickle\.so.*)", log)
    assert loaded == [str(package / "lib" / LIBRARY)]
    return result.stdout.decode()
