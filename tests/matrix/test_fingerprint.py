"""What docs/fingerprint.md promises, for the values that are slow to make and on each Python."""

import functools
import json

import pytest
from doc_examples import output_of_cells
from fingerprint_cases import COMPILED, DATA, DATA_DIGEST, FRAMEWORKS, PLAIN
from fingerprint_runs import Promises, Runs
from processes import python
from pythons import VERSIONS


@pytest.fixture(scope="module")
def runs_of():
    return functools.cache(lambda name: Runs({name: (FRAMEWORKS | COMPILED)[name]}))


@pytest.mark.parametrize("name", FRAMEWORKS | COMPILED)
class TestSlowKinds(Promises):
    @pytest.fixture
    def runs(self, runs_of, name):
        return runs_of(name)


@pytest.fixture(scope="module")
def runs_on(interpreter):
    return functools.cache(lambda version: Runs(PLAIN, interpreter(version)))


@pytest.mark.parametrize("name", PLAIN)
class TestEachPython(Promises):
    @pytest.fixture(params=VERSIONS)
    def runs(self, request, runs_on):
        return runs_on(request.param)


# That of "arrays" has NumPy's version, and no Python code.
@pytest.mark.parametrize("name", [one for one in PLAIN if one != "arrays"])
def test_only_plain_data_is_equal_between_versions_of_python(runs_on, name):
    is_data = name in ("numbers", "texts", "containers", "sharing")
    found = {runs_on(version).of(name) for version in VERSIONS}
    assert len(found) == (1 if is_data else len(VERSIONS))


@pytest.mark.parametrize("version", VERSIONS)
def test_plain_data_has_the_stored_fingerprint(interpreter, version):
    found = python(f"send(ip.fingerprint({DATA}).encode())", interpreter=interpreter(version))
    assert found.decode() == DATA_DIGEST


# For each function of some modules: its code's fingerprint, and that without the comments and the
# blank lines.
STANDARD = """
import inspect, io, json, tokenize, types

def without_comments(source):
    lines, kept = source.split("\\n"), set()
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type not in (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
            kept.update(range(token.start[0], token.end[0] + 1))
    return "\\n".join(line for number, line in enumerate(lines, 1) if number in kept)

def inside(code):
    for one in code.co_consts:
        if type(one) is types.CodeType:
            yield one
            yield from inside(one)

found = []
for name in "argparse asyncio.base_events dataclasses inspect subprocess tarfile typing".split():
    source = inspect.getsource(__import__(name, fromlist=["_"]))
    codes = (inside(compile(one, name, "exec")) for one in (source, without_comments(source)))
    found += [[ip.fingerprint(a), ip.fingerprint(b), a.co_qualname] for a, b in zip(*codes)]
send(json.dumps(found).encode())
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_no_comment_changes_a_function_of_the_standard_library(interpreter, version):
    found = json.loads(python(STANDARD, interpreter=interpreter(version)))
    assert len(found) > 900
    assert [name for first, second, name in found if first != second] == []


def test_a_cell_counts_with_the_cells_that_it_uses_and_without_its_number(tmp_path):
    def of_notebook(size, before=(), note=""):
        cells = [
            "%load_ext ironpickle\nimport ironpickle as ip",
            *before,
            f"%%cpp\n{note}int size() {{ return {size}; }}",
            f"%%cpp\n{note}struct Box {{ int area() {{ return n * size(); }} int n = 2; }};",
            f"{note.replace('//', '#')}def f(box=Box()):\n    return box.area()",
            "print('found', ip.fingerprint(f))",
        ]
        # A cache of its own, so that each is compiled anew.
        cache = tmp_path / str(len(list(tmp_path.iterdir())))
        cache.mkdir()
        return output_of_cells(cells, env={"XDG_CACHE_HOME": cache}).split(b"found ")[1][:64]

    first = of_notebook(1)
    assert of_notebook(1, ["x = 1", "%%cpp\nint other() { return 0; }"], "// Why.\n\n") == first
    assert of_notebook(2) != first


def test_a_value_without_end_is_refused():
    python("""
        class Endless:
            def __reduce__(self): return tuple, ([Endless()],)
        with raises(ip.SaveError, "without end"):
            ip.fingerprint(Endless())
    """)
