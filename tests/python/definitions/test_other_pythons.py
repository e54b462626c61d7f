"""Definitions that another version of Python compiles from their source.

`make test-matrix` runs this between real versions. With one Python, the sender signs as 3.99.
"""

import json
import sys

import pytest
import standard_functions
from doc_examples import output_of_cells
from portable_cases import CASES
from processes import OLDEST, ONE_PYTHON, output_of, python, script

SENDER = """
from contextlib import nullcontext
from unittest import mock

def as_another():
    def stamped(line, rows, usual=ip._native.section_start):
        return bytes([3, 99] if rows else 2) + usual(line, rows)[2:]

    def finish(session, output):
        session.begin()
        return ip._messages.writer.as_pickle(session)

    patch = mock.patch.multiple(ip._native, section_start=stamped, finish_usual=finish)
    return patch if ONE_PYTHON else nullcontext()

def dumps(value):
    with as_another():
        return ip.dumps(value)

class Witness:
    def __reduce__(self):
        return os.mkdir, ("ran",)
"""
RECEIVER = """
def forbid_bytecode(event, _):
    if event == "marshal.loads":
        assert not sys._getframe(1).f_globals["__name__"].startswith("ironpickle")
sys.addaudithook(forbid_bytecode)
"""


def travels(sending, receiving, **options):
    return python(SENDER, RECEIVER, receiving, data=python(SENDER, sending, **options))


def assert_refused(sending, *words):
    """`sending` defines `value`."""
    data = python(SENDER, sending, "send(dumps([Witness(), value]))")
    check = f"""
        for loads in ip.loads, pickle.loads:
            with raises(ip.IncompatibleError, "Load it with Python 3.", *{words!r}):
                loads(data)
        assert not os.path.exists("ran")
    """
    python(RECEIVER, check, data=data)


@pytest.mark.parametrize("name", CASES)
def test_a_cell_behaves_the_same_there_and_back(name):
    check = """
        observe, expected = ip.loads(data)
        message = dumps((observe, expected))
        assert (found := observe()) == expected, (found, expected)
        send(message)
    """
    # The expectation comes from a second run, since `observe` may change what it reads.
    sending = f"""
        run_cell({CASES[name]!r})
        expected = observe()
        run_cell({CASES[name]!r})
        send(dumps((observe, expected)))
    """
    python(SENDER, RECEIVER, check, data=travels(sending, check))


def test_the_cells_of_ipython_travel_with_their_magics_left_out():
    cells = [
        "import ironpickle as ip, asyncio\nONE_PYTHON = " + str(ONE_PYTHON),
        SENDER,
        "%config ZMQInteractiveShell.x = 1\nawait asyncio.sleep(0)\ndef twice(n): return 2 * n",
        "%%capture\nclass Step:\n    def __call__(self, n): return twice(n) + 1",
        "%%time\n\n%pwd\ndef one(): return 1",
        "%time more = lambda n: Step()(n) + one()",
        ">>> add = lambda n: more(n)\n>>> ",
        "print(dumps(add).hex())",
    ]
    data = bytes.fromhex(max(output_of_cells(cells).split(), key=len).decode())
    python(RECEIVER, "assert ip.loads(data)(3) == 8", data=data)


def test_a_files_source_is_compiled_only_once_it_is_trusted():
    sending = """
        class Model:
            def __call__(self, x): return x * self.weight
        model = Model()
        model.weight = np.arange(3)
        with as_another():
            ip.save(model, "model.ipk")
        send(open("model.ipk", "rb").read())
    """
    receiving = """
        with open("model.ipk", "wb") as file:
            file.write(data)
        with mock.patch("ironpickle._definitions.compiling.compiled", None):
            assert ip.open("model.ipk").tensors["weight"].tolist() == [0, 1, 2]
            with raises(ip.TrustError):
                ip.restore("model.ipk")
        assert ip.restore("model.ipk", trust=True)(2).tolist() == [0, 2, 4]
    """
    travels(sending, receiving)


def test_an_encoder_sends_the_source_of_each_definition_once():
    sending = """
        class Step:
            def __call__(self, n): return n + 1234
        encoder = ip.Encoder()
        with as_another():
            messages = [encoder.dumps(one) for one in (Step(), Step(), lambda: Step()(1))]
        assert [b"n + 1234" in one for one in messages] == [True, False, False]
        send(pickle.dumps(messages))
    """
    receiving = """
        first, second, third = map(ip.Decoder().loads, pickle.loads(data))
        assert type(first) is type(second) and (second(0), third()) == (1234, 1235)
    """
    travels(sending, receiving)


def test_a_traceback_has_the_senders_line():
    sending = r"""
        run_cell("\n\n@staticmethod\ndef fail(n):\n    return 1 + (1 // n)\n")
        send(dumps(fail))
    """
    receiving = """
        import inspect, traceback
        try:
            (fail := ip.loads(data))(0)
        except ZeroDivisionError as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
        assert (frame.name, frame.lineno, frame.colno) == ("fail", 5, 16)
        assert frame.line == "return 1 + (1 // n)" and frame.line in inspect.getsource(fail)
    """
    travels(sending, receiving)


@pytest.mark.parametrize(("level", "expected"), [("", "raised"), ("1", "Text."), ("2", None)])
def test_the_senders_level_of_optimization_holds(level, expected):
    sending = r"""
        run_cell('''
        def outer():
            def inner():
                "Text."
                assert False
            try:
                inner()
            except AssertionError:
                return "raised"
            return inner.__doc__
        ''')
        send(dumps(outer))
    """
    travels(sending, f"assert ip.loads(data)() == {expected!r}", env={"PYTHONOPTIMIZE": level})


def test_all_the_code_with_no_source_is_named_before_anything_runs():
    sending = """
        exec("def first(): pass", scope := {})
        value = scope["first"], eval("lambda: 1"), lambda: 2
    """
    assert_refused(sending, "first (", "<lambda> (", "source is missing")


@pytest.mark.parametrize("edit", ["b - a", "a + b", "a - b - a", "a -"])
def test_a_function_whose_file_was_edited_is_refused(edit):
    sending = f"""
        import pathlib
        file = pathlib.Path("cell.py")
        file.write_text("def value(a, b): return a - b")
        exec(compile(file.read_text(), file, "exec"))
        file.write_text("def value(a, b): return {edit}")
    """
    assert_refused(sending, "value (cell.py, line 1): its source")


def test_code_that_a_tool_has_changed_is_refused():
    sending = """
        def value(a, b): return a - b
        value.__code__ = value.__code__.replace(co_varnames=("b", "a"))
    """
    assert_refused(sending, "value (", "differs from the code that runs")


# By the version of Python that has brought it: a cell, and what the refusal names.
NEW_SYNTAX = {
    "starred index": (11, "def value(d, k): return d[*k]"),
    "nested quotes": (12, "def value(d): return f'{d['a']}'", "value (", "lacks its syntax"),
    "type parameter": (12, "def value[Item](one): return one", "type parameter Item", "3.12"),
    "alias": (12, "type value = int", "type alias value", "3.12"),
    "default": (13, "class value[Item = int]: pass", "type parameter Item", "3.13"),
    "template": (14, "value = lambda n: t'{n}'", "<lambda> (", "lacks its syntax"),
}


@pytest.mark.parametrize(
    "name", [name for name, (minor, *_) in NEW_SYNTAX.items() if sys.version_info >= (3, minor)]
)
def test_newer_syntax_is_refused_by_name_where_it_is_lacking(name):
    minor, cell, *words = NEW_SYNTAX[name]
    if (3, minor) > OLDEST:
        assert_refused(f"run_cell({cell!r})", *words)
    else:
        travels(f"run_cell({cell!r}); send(dumps(value))", "assert ip.loads(data).__name__")


def test_syntax_of_a_later_version_is_refused_by_name():
    sending = """
        from ironpickle import _native
        def value(n): return n + 1
        row = _native.notes_of(value.__code__).row
        row.text = row.text.replace("n + 1", "n ?? 1")
        row.add()
    """
    assert_refused(sending, "value (", "lacks its syntax")


def test_the_same_version_runs_the_bytecode_and_needs_no_source():
    data = python("send(ip.dumps(eval('lambda: 7')))")
    check = """
        from ironpickle._definitions import compiling
        compiling.compiled = None
        assert ip.loads(data)() == 7
    """
    output_of(script(check), data)


def test_a_sample_of_the_standard_library_compiles_to_its_own_bytecode():
    counts = json.loads(output_of([sys.executable, standard_functions.__file__, "40"]))
    assert counts["wrong"] == 0, counts
    assert counts["same"] >= 0.99 * counts["all"] > 100, counts
