"""The library and its tests, cross-compiled for aarch64, and run under qemu-user."""

import os
import re
from pathlib import Path

import pytest
from pinned_sources import pinned_sources
from processes import error_of, output_of
from releases import check
from toolchain import IRONPICKLE, LAYERS, PREFIX, ROOT, Toolchain

BUILD = ROOT / "build/aarch64"
COMPILER = "aarch64-linux-gnu-g++"
TRAVELLER = ROOT / "tests/matrix/native/traveller.cpp"


@pytest.fixture(scope="module")
def emulator():
    """The start of a command that runs a program for aarch64."""
    loader = check(COMPILER, "-print-file-name=ld-linux-aarch64.so.1", text=True).strip()
    return ["qemu-aarch64", "-L", str(Path(loader).resolve().parents[1])]


@pytest.fixture(scope="module")
def library(emulator):
    definitions = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CROSSCOMPILING_EMULATOR": ";".join(emulator),
        "CMAKE_COMPILE_WARNING_AS_ERROR": "ON",
        "IRONPICKLE_TESTS": "ON",
    }
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    environment = os.environ | pinned_sources()
    check("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *options, env=environment)
    check("cmake", "--build", BUILD, "--target", "unit_tests", "thread_tests", env=environment)
    return BUILD / "libironpickle.so.1"


def test_the_cpp_tests_pass(library):
    report = check("ctest", "--test-dir", BUILD, "--output-on-failure", "-j2", text=True)
    assert int(re.search(r"100% tests passed.* out of (\d+)", report)[1]) > 200


@pytest.mark.parametrize(
    ("function", "instruction"),
    [("XXH3_hashLong_64b_default", r"uml[a-z]+2?\s+v\d"), ("convert_all", r"fcvtn2?\s+v\d")],
)
def test_checksums_and_converting_copies_use_vector_instructions(library, function, instruction):
    listing = check("aarch64-linux-gnu-objdump", "--disassemble", library, text=True)
    bodies = [body for body in listing.split("\n\n") if function in body.partition("\n")[0]]
    assert any(re.search(instruction, body) for body in bodies)


@pytest.fixture(scope="module")
def travellers(library, emulator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("travellers")
    headers = f"-isystem{PREFIX}/include"
    arm = Toolchain(COMPILER).run(
        folder / "arm", TRAVELLER, headers, library, f"-Wl,-rpath,{BUILD}"
    )
    x86 = Toolchain().run(folder / "x86", TRAVELLER, *IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib")
    return {"aarch64": [*emulator, arm], "x86-64": [x86]}


def test_files_of_values_move_both_ways(travellers, tmp_path):
    for writer, reader in [("aarch64", "x86-64"), ("x86-64", "aarch64")]:
        (folder := tmp_path / writer).mkdir()
        key = output_of([*travellers[writer], "write", folder])
        assert output_of([*travellers[reader], "check", folder]) == key
    for name in ("weights.ipk", "rounded.ipk"):
        assert len({(tmp_path / one / name).read_bytes() for one in travellers}) == 1


def test_a_long_double_with_too_many_digits_is_refused(travellers, tmp_path):
    output_of([*travellers["aarch64"], "write-precise", tmp_path])
    output_of([*travellers["aarch64"], "check-precise", tmp_path])
    assert "more digits" in error_of([*travellers["x86-64"], "check-precise", tmp_path])


def test_a_plugin_for_the_other_processor_is_refused_by_name(travellers):
    for name, plugin in [("aarch64", LAYERS), ("x86-64", BUILD / "examples/liblayers.so")]:
        error = error_of([*travellers[name], "plugin", plugin]).lower()
        assert "aarch64" in error
        assert "x86-64" in error
