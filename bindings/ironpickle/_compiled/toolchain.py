"""Finds the compiler, and has the options that every plugin is built with."""

import os
import platform
import shlex
import shutil
import sys
from pathlib import Path

from ironpickle import _native
from ironpickle._base.errors import Error

PREFIX = Path(_native.__file__).parent

COMPILE = [
    *("-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    *("-ffunction-sections", "-fdata-sections", "-isystem", str(PREFIX / "include")),
]
LINK = [
    "-shared",
    "-s",
    "-Wl,--gc-sections,--build-id",
    str(PREFIX / "lib" / "libironpickle.so.1"),
]
GET_A_COMPILER = (
    "Install g++ 12 or later (conda install -c conda-forge gxx, or sudo apt-get install g++), "
    "or set CXX."
)
_COMPILERS = "c++", "g++", f"{platform.machine()}-conda-linux-gnu-c++", "clang++"


def find_compiler() -> list[str]:
    """A conda environment's own comes before the system's, since this process has its libstdc++.

    Jupyter may run a kernel without activating its environment, so that is not always on the path.
    """
    chosen = shlex.split(os.environ.get("CXX", ""))
    names = chosen[:1] or _COMPILERS
    conda = [one / "bin" for one in [Path(sys.base_prefix)] if (one / "conda-meta").is_dir()]
    for folder in [None, *conda] if chosen else [*conda, None]:
        for name in names:
            if found := shutil.which(name, path=folder):
                return [found, *chosen[1:]]
    missing = f"the C++ compiler {chosen[0]!r} was not" if chosen else "no C++ compiler was"
    raise Error(f"{missing} found. {GET_A_COMPILER}")
