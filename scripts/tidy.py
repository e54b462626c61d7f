"""Runs clang-tidy on the given sources, several at a time. Headers are checked through them.

One set of flags serves every file, also those that only the Python tests compile.
"""

import concurrent.futures
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind
import pybind11

INCLUDES = [
    *(sysconfig.get_path("include"), pybind11.get_include(), nanobind.include_dir()),
    *subprocess.check_output(["mpicxx", "--showme:incdirs"], text=True).split(),
]
FLAGS = [
    "-Wno-deprecated-declarations",  # libstdc++ 12 trips it in its own stable_sort.
    *("-std=c++20", "-Wall", "-Wextra", "-I.", "-Iinclude", "-DBOOST_DLL_USE_STD_FS"),
    "-DOMPI_SKIP_MPICXX",
    *(
        f'-D{name}=""'
        for name in ["IRONPICKLE_LIBRARY_ARCHITECTURE", "LAYERS_PLUGIN", "SEED_PLUGIN"]
    ),
    *(f"-isystem{folder}" for folder in INCLUDES),
]


def check(source: str) -> bool:
    command = [str(Path(sys.executable).with_name("clang-tidy")), "--quiet", source, "--", *FLAGS]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(check, sys.argv[1:]))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    sys.exit(not all(passed))
