"""Builds the native libraries and hosts of the tests, against the installed package."""

import concurrent.futures
import dataclasses
import os
import subprocess
import sysconfig
from pathlib import Path

import pybind11

import ironpickle

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / os.environ.get("IRONPICKLE_BUILD", "build/release") / "examples"
LAYERS = EXAMPLES / "liblayers.so"
SOURCES = Path(__file__).parent / "native"
PREFIX = Path(ironpickle.__file__).parent
IRONPICKLE = [f"-isystem{PREFIX}/include", PREFIX / "lib/libironpickle.so.1"]
PYTHON = [f"-isystem{sysconfig.get_path('include')}", f"-isystem{pybind11.get_include()}"]
REFLECTION = ["-std=c++26", "-freflection"]
# The test plugin links zlib. A conda environment's own is not the system's, so it travels.
ZLIB = ["libz.so.1"] if "IRONPICKLE_CONDA" in os.environ else []


@dataclasses.dataclass(frozen=True)
class Toolchain:
    compiler: str = "clang++" if "clang" in os.environ.get("CXX", "") else "g++"
    visibility: str = "hidden"

    def __str__(self):
        return f"{self.compiler}-{self.visibility}"

    def run(self, output, source, *flags):
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [
            self.compiler,
            "-std=c++20",
            "-fPIC",
            f"-fvisibility={self.visibility}",
            "-Wall",
            "-Wextra",
            "-Werror",
        ]
        result = subprocess.run(
            [*command, "-o", output, SOURCES / source, *flags], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return output

    def library(self, output, source, *flags):
        """It finds the libraries that it links in its own folder."""
        return self.run(
            output, source, "-shared", f"-L{output.parent}", "-Wl,-rpath,$ORIGIN", *flags
        )

    def private_libraries(self, folder, build):
        self.library(folder / "libdeep.so", "deep.cpp", f"-DBUILD={build}")
        self.library(
            folder / "libhelper.so",
            "helper.cpp",
            "-ldeep",
            "-Wl,-soname,libhelper.so,--default-symver",
        )

    def base_plugin(self, folder, build):
        self.private_libraries(folder, build)
        flags = [f"-DBUILD={build}", "-lhelper", "-Wl,--no-as-needed", "-l:libz.so.1", *IRONPICKLE]
        return self.library(folder / "libbase.so", "base.cpp", *flags)

    def host(self, output, build):
        exports = ["-rdynamic"] if self.visibility == "default" else []
        return self.run(
            output,
            "host.cpp",
            f"-DBUILD={build}",
            f"-I{ROOT}",
            f"-Wl,-rpath,{PREFIX}/lib",
            *exports,
            *IRONPICKLE,
        )


TOOLCHAINS = [
    Toolchain(compiler, visibility)
    for compiler in ("g++", "clang++")
    for visibility in ("hidden", "default")
]


def in_parallel(*jobs):
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]
