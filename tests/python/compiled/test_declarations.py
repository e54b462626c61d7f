"""A declaration that would lose a base or repeats a member does not compile, or does not save."""

import re
import subprocess

import pytest
from processes import output_of
from toolchain import IRONPICKLE, PREFIX, SOURCES, Toolchain

# Each class of forgetful.cpp that loses a base, and that base.
FORGOTTEN = {
    "Derived": "Base",
    "DiskFull": "std::runtime_error",
    "Path": "std::vector<int",
    "Modern": "Legacy",
    "Hidden": "Plain",
    "Shared": "Plain",
    "Second": "Plain",
    "Skipping": "Middle",
    "Partial": "Pair",
    "Twice": "Base",
}
WITH_A_CACHE = ["Tagged", "TaggedToo", "Owned"]
WHOLE = [
    "Implements",
    "ImplementsVirtually",
    "Locks",
    "Flattened",
    "Relisted",
    "Curious",
    "OnPurpose",
]


def errors_of(compiler, *flags):
    command = [compiler, "-std=c++20", "-fsyntax-only", IRONPICKLE[0], *flags, "forgetful.cpp"]
    return subprocess.run(command, capture_output=True, text=True, cwd=SOURCES).stderr


def reports_of(compiler, folder, *flags):
    program = Toolchain(compiler).run(
        folder / "forgetful", "forgetful.cpp", *flags, *IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"
    )
    return dict(line.split(": ", 1) for line in output_of([program]).decode().splitlines())


def check_the_exempt(reports):
    assert {reports[name] for name in WITH_A_CACHE + WHOLE} == {"7"}
    assert {reports[f"{name} members"] for name in WHOLE} == {"all named"}
    for name in WITH_A_CACHE:
        assert f"{name} has members that its declaration" in reports[f"{name} members"]


def test_with_gcc_each_forgotten_base_is_one_short_error_that_names_it():
    errors = errors_of("g++", "-DFORGET", "-fno-diagnostics-show-caret")
    for name, base in FORGOTTEN.items():
        assert f"CheckBase<{name}, {base}" in errors
    assert errors.count("error:") == len(FORGOTTEN), errors
    assert errors.count("add transient<Base>() to leave it out") >= len(FORGOTTEN)
    assert len(errors.splitlines()) < 20 * len(FORGOTTEN), errors


def test_with_gcc_a_base_that_loses_nothing_needs_no_item(tmp_path):
    check_the_exempt(reports_of("g++", tmp_path))


def test_with_clang_a_forgotten_base_is_refused_at_the_save_and_no_other(tmp_path):
    reports = reports_of("clang++", tmp_path, "-DFORGET")
    for name, base in FORGOTTEN.items():
        assert f"cannot save {name}: its declaration does not name its base {base}" in reports[name]
    check_the_exempt(reports)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_member_or_a_base_that_is_named_twice_is_one_error_that_names_it(compiler):
    errors = errors_of(compiler, "-DREPEAT")
    named = set(re.findall(r"CheckField<&(\w+::\w+)", errors))
    assert named == {"Range::low", "Base::id", "Undecided::size"}, errors
    assert "DeclarationOf<Doubled>" in errors or "T = Doubled" in errors
    assert errors.count("error:") == len(re.findall("error:.*named twice", errors)) == 4, errors
