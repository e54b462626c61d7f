"""Finds the compiler, and has the options that every plugin is built with."""

import functools
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ironpickle import _native
from ironpickle._base.errors import Error

PREFIX = Path(_native.__file__).parent

COMPILE = [
    *("-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    *("-ffunction-sections", "-fdata-sections", "-isystem", str(PREFIX / "include")),
    # For `crash_lines.py`. With DWARF 5, addr2line takes some headers' lines for the source's.
    *("-gdwarf-4", "-g1", "-gno-column-info"),
]
LINK = ["-shared", "-Wl,--gc-sections,--build-id", str(PREFIX / "lib" / "libironpickle.so.1")]
GET_A_COMPILER = (
    "Install g++ 12 or later (conda install -c conda-forge gxx, or sudo apt-get install g++), "
    "or set CXX."
)
_COMPILERS = "c++", "g++", f"{platform.machine()}-conda-linux-gnu-c++", "clang++"
_TAKE_A_WORD = {
    *("-B", "-D", "-I", "-L", "-U", "-l", "-x", "-Xlinker", "--param", "--sysroot", "-Wl,-rpath"),
    *("-idirafter", "-imacros", "-include", "-iquote", "-isystem", "-mllvm"),
}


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


@functools.cache
def find_tool(name: str, *compiler: str) -> str | None:
    """One of binutils' programs. The compiler knows those that came with it."""
    asked = subprocess.run([*compiler, f"-print-prog-name={name}"], capture_output=True)
    return shutil.which(os.fsdecode(asked.stdout).strip()) or shutil.which(name)


def options_in(flags: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Each flag, with the next one if that is its value."""
    words = iter(flags)
    for word in words:
        yield (word, next(words, "")) if word in _TAKE_A_WORD else (word,)
