"""Runs clang-tidy on the given sources, several at a time. Headers are checked through them.

One set of flags serves every file, also those that only the Python tests compile. Each source is
the main file of its own run, because some checks, such as misc-unused-using-decls, look at no
other. Two things make that cheap:

- Most of a run goes into parsing system headers. So a *prelude*, a list of system headers, is
  compiled once as a Clang module, which works like a precompiled header. A source gets a prelude
  only if it includes all of it anyway, so a prelude cannot hide a missing include.
- A clean result is kept in build/tidy/, under a hash of clang-tidy's version, its configuration,
  this script, the flags, and the contents of the source and of all that it includes.
"""

import concurrent.futures
import dataclasses
import functools
import hashlib
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import nanobind
import pybind11

CLANG_TIDY = str(Path(sys.executable).with_name("clang-tidy"))
CLEAN_RESULTS = Path("build/tidy")
INCLUDES = [
    *(sysconfig.get_path("include"), pybind11.get_include(), nanobind.include_dir()),
    *subprocess.check_output(["mpicxx", "--showme:incdirs"], text=True).split(),
    subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True).strip()[2:],
]
FLAGS = [
    "-Wno-deprecated-declarations",  # libstdc++ 12 trips it in its own stable_sort.
    *("-std=c++20", "-Wall", "-Wextra", "-I.", "-Iinclude", "-DBOOST_DLL_USE_STD_FS"),
    "-DOMPI_SKIP_MPICXX",
    *(f'-D{name}=""' for name in ["LAYERS_PLUGIN", "SEED_PLUGIN"]),
    *(f"-isystem{folder}" for folder in INCLUDES),
]

CONTAINERS = ["algorithm", "memory", "span", "string", "vector"]
CEREAL = [*CONTAINERS, "complex", "filesystem", "map", "optional", "cereal/cereal.hpp"]
# A source gets the first that fits it.
PRELUDES = [
    [*CEREAL, "gmock/gmock.h"],
    ["pybind11/pybind11.h", *CEREAL],
    ["pybind11/pybind11.h"],
    CEREAL,
    CONTAINERS,
]


@dataclasses.dataclass(frozen=True)
class Prelude:
    files: set[str]
    flags: list[str]


def files_read_by(source: str) -> set[str]:
    """All that it includes, directly or not. Nothing, if the preprocessor refuses it."""
    rule = subprocess.run(["g++", "-M", *FLAGS, source], capture_output=True, text=True)
    return set(shlex.split(rule.stdout.replace("\\\n", " "))[2:] if rule.returncode == 0 else [])


def write_prelude(headers: list[str], folder: Path) -> Prelude:
    """Clang compiles the module when a source first needs it."""
    folder.mkdir()
    header, module_map = folder / "prelude.hpp", folder / "prelude.modulemap"
    header.write_text("".join(f"#include <{name}>\n" for name in headers))
    module_map.write_text('module prelude { header "prelude.hpp" export * }\n')
    flags = [
        *("-fmodules", "-fno-implicit-module-maps", f"-fmodule-map-file={module_map}"),
        *(f"-fmodules-cache-path={folder}", "-include", str(header)),
    ]
    return Prelude(files_read_by(str(header)), flags)


@functools.cache
def digest_of(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def record_of(source: str, included: set[str], version: str) -> Path:
    """The file whose presence says that the source, as it is now, was found clean."""
    configurations = [folder / ".clang-tidy" for folder in Path(source).parents]
    files = [source, __file__, *sorted(included), *(str(x) for x in configurations if x.exists())]
    inputs = [version, FLAGS, [(file, digest_of(file)) for file in files]]
    return CLEAN_RESULTS / hashlib.sha256(repr(inputs).encode()).hexdigest()


def check(source: str, preludes: list[Prelude], version: str) -> bool:
    included = files_read_by(source)
    record = record_of(source, included, version)
    if record.exists():
        return True
    prelude = next((one.flags for one in preludes if one.files and one.files <= included), [])
    command = [CLANG_TIDY, "--quiet", source, "--", *FLAGS, *prelude]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    elif included:
        record.touch()
    return result.returncode == 0


def main(sources: list[str]) -> bool:
    CLEAN_RESULTS.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        preludes = [write_prelude(one, Path(scratch, str(i))) for i, one in enumerate(PRELUDES)]
        passed = list(pool.map(lambda source: check(source, preludes, version), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
