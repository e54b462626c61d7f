"""The compile cache gives a build only while every input of it is the same."""

import os
import subprocess
from pathlib import Path

import pytest

import ironpickle as ip

LINKED = "int number();\n#define NUMBER number()"
INCLUDED = "#include <number.h>"
PROBE = "\nstruct Probe { int n = NUMBER; };\nIRONPICKLE_FIELDS(Probe, n);"


def write(path, text):
    """As `cp -p` would: the size and the time of modification stay the same."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    os.utime(path, (0, 0))


def header(folder):
    return lambda number: write(f"{folder}/number.h", f"#define NUMBER {number}\n")


def library(folder):
    def build(number):
        write(f"{folder}/number.cpp", f"int number() {{ return {number}; }}")
        command = "c++ -fPIC -c number.cpp && ar rcs libnumber.a number.o"
        subprocess.run(command, shell=True, check=True, cwd=folder)

    return build


def script(path, line):
    def build(number):
        write(path, f"#!/bin/sh\n{line % number}\n")
        Path(path).chmod(0o700)

    return build


def second_source(number):
    write("second.cpp", "")
    header("first")(number)


def earlier(kind):
    """The first build finds it in the second folder, and the next in the first."""
    return lambda number: kind("second" if number == 1 else "first")(number)


@pytest.fixture
def builds(compilations, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return compilations


CASES = {
    "a library in LIBRARY_PATH": (library("a"), LINKED, "-lnumber", {"LIBRARY_PATH": "a"}),
    "a library earlier on the path": (earlier(library), LINKED, "-Lfirst -Lsecond -lnumber", {}),
    "a library by -L and a word": (library("a"), LINKED, "-L a -l:libnumber.a", {}),
    "a header earlier on the path": (earlier(header), INCLUDED, "-Ifirst -Isecond", {}),
    "a header beside a second source": (second_source, INCLUDED, "-Ifirst second.cpp", {}),
    "a system header": (header("a b#$"), INCLUDED, ["-O0", "-isystem", "a b#$"], {}),
    "a header in a variable": (header("a"), INCLUDED, "", {"CPLUS_INCLUDE_PATH": "a"}),
    "a file of flags": (lambda n: write("flags", f"-DNUMBER={n}"), "", "-O0 @flags", {}),
    "a compiler behind a launcher": (
        script("cxx", 'exec c++ -DNUMBER=%d "$@"'), "", "-O0", {"CXX": "env ./cxx"},
    ),
    "a compiler that a wrapper runs": (
        lambda n: (
            script("inner", 'exec c++ -DNUMBER=%d "$@"')(n),
            n == 1 and script("outer", 'exec ./inner "$@" # %d')(n),
        ),
        "", "", {"CXX": "./outer"},
    ),
}  # fmt: skip
QUICK = "a library in LIBRARY_PATH", "a system header", "a compiler behind a launcher"


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if case in QUICK else pytest.mark.slow) for case in CASES]
)
def test_a_changed_input_gives_a_new_build_and_an_unchanged_one_does_not(case, builds, monkeypatch):
    change, top, flags, variables = CASES[case]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    flags = flags.split() if isinstance(flags, str) else flags
    for number in 1, 2:
        change(number)
        for _ in range(2):
            assert ip.compile_plugin(top + PROBE, flags=flags).Probe().n == number
        assert len(builds) == number


def test_a_header_that_is_edited_during_its_build_gives_a_new_one(builds, monkeypatch):
    header("a")(1)
    run = subprocess.run

    def edit_before_it_ends(command, **options):
        result = run(command, **options)
        if builds == [command]:
            header("a")(2)
        return result

    monkeypatch.setattr(subprocess, "run", edit_before_it_ends)
    numbers = [ip.compile_plugin(INCLUDED + PROBE, flags=["-Ia"]).Probe().n for _ in range(2)]
    assert numbers == [1, 2]
