"""Definitions between each two versions of Python."""

import itertools
import json
import os
import sys

import pytest
import standard_functions
from doc_examples import blocks_in, output_of_cells
from processes import NO_COMPILER, output_of, python
from pythons import VERSIONS
from releases import check
from toolchain import ROOT


@pytest.mark.parametrize(("sender", "receiver"), list(itertools.permutations(VERSIONS, 2)))
def test_the_tests_of_definitions_pass(interpreter, sender, receiver):
    environment = os.environ | {
        "IRONPICKLE_RECEIVER": interpreter(receiver),
        "IRONPICKLE_RECEIVER_MINOR": receiver.removeprefix("3."),
    }
    arguments = "-m", "pytest", "-m", "not slow", "tests/python/definitions"
    print(check(interpreter(sender), *arguments, cwd=ROOT, env=environment).splitlines()[-1])


def test_the_example_of_the_readme_goes_from_the_oldest_to_the_newest_and_back(interpreter):
    oldest, newest = interpreter(VERSIONS[0]), interpreter(VERSIONS[-1])
    cells = [*blocks_in(ROOT / "README.md", "python"), "print(ip.dumps(model).hex())"]
    data = bytes.fromhex(max(output_of_cells(cells, oldest).split(), key=len).decode())
    for factor, receiver in (3, newest), (4, oldest):
        code = f"""
            model = pickle.loads(data)
            assert model.apply(5) == {10 * factor}
            assert type(model).__name__ == "Twice"
            model.factor += 1
            send(ip.dumps(model))
        """
        data = python(code, data=data, interpreter=receiver, env=NO_COMPILER)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_standard_library_compiles_to_its_own_bytecode_or_is_declined(interpreter, version):
    counts = json.loads(output_of([interpreter(version), standard_functions.__file__, "1"]))
    print(version, counts, file=sys.stderr)
    assert counts["wrong"] == 0
    assert counts["same"] >= 0.99 * counts["all"] > 10_000
    assert counts["lambdas"] > 100
