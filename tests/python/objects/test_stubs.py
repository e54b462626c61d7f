"""`ironpickle stubs` describes a plugin to type checkers. See `native/mixers.cpp`."""

import ast
import re
import subprocess
import sys
import textwrap

import pytest

from ironpickle._objects.stubs import stub_of

PROGRAM = """
    from typing import TYPE_CHECKING, assert_type

    import ironpickle as ip

    if TYPE_CHECKING:
        import mixers
    else:
        mixers = ip.load_plugin(__import__("sys").argv[1])


    class Ramp(mixers.Source):
        def next(self, count: int, /) -> float:
            return 0.5 * count


    class Pair(mixers.Scale):
        def forward(self, a: float, b: float, *, by: int = 1) -> tuple[float, float]:
            return a * by, b


    noise = mixers.Noise(mixers.Colour.red, seed=3)
    sources: list[mixers.Source] = [noise, Ramp()]
    noise.taps = range(3)
    assert_type(noise.taps, list[int])
    assert_type(noise.colour, mixers.Colour)
    assert_type(mixers.Noise.limit(), int)
    assert_type(mixers.half(value=3), int)
    assert_type(mixers.half(3.0), float)
    assert_type(mixers.Veteran().train(steps=2), int)
    assert_type(mixers.Relay(inner=Pair()).eval(), mixers.Relay)
    assert_type(mixers.digest, str)
    odd = mixers.odd()
    assert odd is not None
    assert_type(odd.list, int)
    assert_type(odd.typing(), list[int])
    assert_type(odd.Colour, mixers.Colour)
    assert_type(odd.shift(1, 2) + odd.shift(second=2) + odd.shift(self=1, second=2), int)
"""
# Each fails when it runs too.
WRONG = {
    "mixers.half('3')": "call-overload",
    "mixers.Noise(seed=1)": "call-overload",
    "noise.next('many')": "arg-type",
    "noise.seed = 4": "misc",
    "noise.taps = 3": "assignment",
    "noise.limit(1)": "call-arg",
    "mixers.Source()": "abstract",
    "mixers.Relay(inner=noise)": "arg-type",
    "mixers.Colour.blue": "attr-defined",
    "mixers.quarter(1)": "attr-defined",
}


def stubs(*words, code=0):
    command = [sys.executable, "-m", "ironpickle", "stubs", *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stderr
    return result.stdout + result.stderr


@pytest.mark.slow
def test_the_command_prints_stubs_or_writes_them_over_none_but_its_own(
    mixers, mixers_file, tmp_path
):
    file = tmp_path / "mixers.pyi"
    assert stubs(mixers_file) == stub_of(mixers)
    file.write_text("by_hand: int\n")
    assert "--overwrite" in stubs(mixers_file, "-o", file, code=1)
    assert ".pyi" in stubs(mixers_file, "-o", mixers_file, "--overwrite", code=2)
    assert "mixers.pyi" in stubs(file, code=3)
    assert file.read_text() == "by_hand: int\n"
    stubs(mixers_file, "-o", file, "--overwrite")
    stubs(mixers_file, "-o", file)
    assert file.read_text() == stub_of(mixers)


def test_a_plugins_names_stay_text(mixers):
    text = stub_of(mixers)
    nodes = list(ast.walk(ast.parse(text)))
    imported = {one.name for node in nodes if isinstance(node, ast.Import) for one in node.names}
    assert "os" not in imported
    assert "x" not in {node.id for node in nodes if isinstance(node, ast.Name)}
    for name in "class", "def", "None", "x: int\nimport os":
        assert f"# Only getattr reaches {name!r}." in text


@pytest.mark.slow
def test_mypy_accepts_a_program_that_runs_and_finds_each_call_that_fails(
    mixers, mixers_file, kit, tables, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["", str(mixers_file)])
    for name, plugin in {"mixers": mixers, "kit": kit, "tables": tables}.items():
        (tmp_path / f"{name}.pyi").write_text(stub_of(plugin))
    right = textwrap.dedent(PROGRAM)
    (tmp_path / "program.py").write_text(right + "\n".join(WRONG))
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "."], capture_output=True, text=True
    )
    errors = re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", checked.stdout, re.MULTILINE)
    lines = enumerate(WRONG.values(), right.count("\n") + 1)
    assert errors == [("program.py", str(line), code) for line, code in lines], checked

    exec(right, variables := {"__name__": "program"})
    for line in WRONG:
        with pytest.raises((TypeError, AttributeError)):
            exec(line, variables)
