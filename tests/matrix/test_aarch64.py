"""The library and its tests, cross-compiled for aarch64, and run under qemu-user."""

import os
import re
from pathlib import Path

import pytest
from pinned_sources import pinned_sources
from processes import error_of, output_of, python
from releases import check
from toolchain import IRONPICKLE, LAYERS, PREFIX, ROOT, Toolchain

BUILD = ROOT / "build/aarch64"
COMPILER = "aarch64-linux-gnu-g++"
NATIVE = ROOT / "tests/matrix/native"
TRAVELLER = NATIVE / "traveller.cpp"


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
    check("cmake", "--build", BUILD, "--target", "layers", env=environment)
    return BUILD / "libironpickle.so.1"


def test_the_cpp_tests_pass(library):
    environment = os.environ | pinned_sources()
    check("cmake", "--build", BUILD, "--target", "unit_tests", "thread_tests", env=environment)
    report = check("ctest", "--test-dir", BUILD, "--output-on-failure", "-j2", text=True)
    assert int(re.search(r"100% tests passed.* out of (\d+)", report)[1]) > 200


@pytest.mark.parametrize(
    ("function", "instruction"),
    [
        ("XXH3_hashLong_64b_default", r"uml[a-z]+2?\s+v\d"),
        ("convert_all", r"fcvtn2?\s+v\d"),
        ("take_changes", r"cmeq\s+v\d"),
    ],
)
def test_checksums_casts_and_updates_use_vector_instructions(library, function, instruction):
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


def test_a_host_on_either_processor_runs_a_plugin_that_carries_both_builds(
    library, emulator, tmp_path
):
    """Its closures come from two compilers, which number lambdas differently."""
    arm = [f"-isystem{PREFIX}/include", library]
    kits = {
        "arm": (Toolchain(COMPILER), arm, BUILD, emulator),
        "x86": (Toolchain("clang++"), IRONPICKLE, PREFIX / "lib", []),
    }
    hosts = []
    for name, (toolchain, flags, folder, start) in kits.items():
        toolchain.library(tmp_path / f"{name}.so", NATIVE / "steps.cpp", *flags)
        host = toolchain.run(
            tmp_path / name, NATIVE / "stepper.cpp", *flags, f"-Wl,-rpath,{folder}"
        )
        hosts.append([*start, host])
    builds = [tmp_path / "x86.so", tmp_path / "arm.so"]
    messages = [output_of([*host, *builds]) for host in hosts]
    python(
        """
        steps = ip.load_plugin("arm.so", builds=["x86.so"]).Steps(3)
        assert steps(np.array([10], "f")).tolist() == [13, 30]
        (part,) = ip.explain(steps).carries
        assert [one.partition(";")[0] for one in part.needs] == ["AArch64", "x86-64"]
        """,
        files=builds,
    )
    for file in builds:
        file.unlink()
    assert output_of(hosts[0], messages[1]) == b"aarch64 13 30 "
    assert output_of(hosts[1], messages[0]) == b"x86-64 13 30 "


def test_python_compiles_a_cell_that_was_built_for_the_other_processor(library, tmp_path):
    """There is no Python for aarch64 here, so a cross-compiler makes the sender's build."""
    cross = tmp_path / "cross"
    cross.write_text(
        f"""#!/bin/bash
        [[ "$*" == *-march=x86-64* ]] && exec g++ "$@"
        exec {COMPILER} "${{@/*libironpickle.so.1/{library}}}"
        """
    )
    cross.chmod(0o755)
    data = python(
        """
        source = "struct Letter { char code = 0; int number() const { return code; } };"
        source += "int last() { return char(-1); }"
        plugin = ip.compile_plugin(source, flags=["-mcpu=a64fx"])
        assert ip.explain(plugin.last).carries[0].needs[0].startswith("AArch64 with lse")
        send(ip.dumps((plugin.Letter(code=7), plugin.last)))
        """,
        env={"CXX": cross},
    )
    python("letter, last = ip.loads(data); assert (letter.number(), last()) == (7, 255)", data=data)
