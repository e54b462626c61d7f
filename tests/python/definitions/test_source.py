"""The source that travels with a function is that function's own, and nothing else."""

import sys
import textwrap

import pytest
from processes import python

import ironpickle as ip

RUN = "exec(compile(open('cell.py').read(), 'cell.py', 'exec'))"
FAILURE = """
import inspect, traceback

def failure(function, *args):
    "The line that failed, and the text that its columns point at."
    try:
        function(*args)
    except ZeroDivisionError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        line = inspect.findsource(function)[0][frame.lineno - 1].encode()
        assert frame.line in traceback.format_exc()
        return frame.lineno, line[frame.colno : frame.end_colno].decode()
"""


@pytest.fixture
def sent(tmp_path):
    """The message with the `value` that a file defines. `then` runs before it is written."""

    def send(cell, then=""):
        (tmp_path / "cell.py").write_text(textwrap.dedent(cell).lstrip("\n"))
        return python(RUN, then, "send(ip.dumps(value))", files=[tmp_path])

    return send


def test_a_lambda_leaves_its_neighbours_behind_and_keeps_its_columns(sent):
    message = sent("""
        first = ("PRIVATE é", lambda n: 1 / n, "PRIVATE")[1]  # PRIVATE
        twins = [lambda n: 2 / n, lambda n: "PRIVATE", lambda n: (3 / n), "lambda PRIVATE"]
        options = dict(
            key="PRIVATE", long=lambda n: "é" and  # PRIVATE
          4 / n, other="PRIVATE",
        )
        outer = lambda n, hint=lambda: "PRIVATE"[:0]: lambda: 5 / n
        inside = f"{(kept := (lambda n: 6 / n))} PRIVATE"
        value = first, twins[0], twins[2], options["long"], outer(0), kept
        """)
    assert b"PRIVATE" not in message
    python(
        FAILURE,
        """
        import ast
        *functions, inner, kept = pickle.loads(data)
        found = [failure(one, 0) for one in functions] + [failure(inner), failure(kept, 0)]
        assert found == [(line, f"{n} / n") for n, line in enumerate([1, 2, 2, 5, 7, 8], 1)], found
        assert inspect.getsource(functions[2]).strip() == "lambda n: (3 / n)"
        assert inspect.getsource(inner).strip() == "lambda: 5 / n"
        for one in functions:  # TensorFlow finds a lambda by parsing its whole file.
            ast.parse("".join(inspect.findsource(one)[0]))
        """,
        data=message,
    )


def test_comments_stay_behind_but_for_those_that_give_types(sent):
    message = sent('''
        class Model:
            def run(self, n):  # PRIVATE
                # type: (int) -> float  # PRIVATE
                """Kept # too."""
        # PRIVATE
                """PRIVATE
                PRIVATE"""
                def inner():
                    return "#", n  # PRIVATE
                return 1 / n  # type: ignore
                # PRIVATE
            secret = len("PRIVATE")
        value = Model.run
        ''')
    assert b"PRIVATE" not in message
    python(
        FAILURE,
        """
        run = pickle.loads(data)
        assert failure(run, None, 0) == (10, "1 / n")
        lines = [line.strip() for line in inspect.getsource(run).splitlines()]
        assert lines[:3] == ["def run(self, n):", "# type: (int) -> float", '\"""Kept # too.\"""']
        assert lines[-2:] == ['return "#", n', "return 1 / n  # type: ignore"]
        """,
        data=message,
    )


def test_the_arguments_of_decorators_and_of_computed_defaults_stay_behind(sent):
    message = sent("""
        def audited(*args, **keywords): return lambda function: function
        plain, table = audited(), {"PRIVATE": audited()}
        @audited("PRIVATE",
                 level=987654)
        @table["PRIVATE"]
        @plain
        def step(n, size=len("PRIVATE é"), mode="mean", *, low=-float("inf"), on=bool(
            "PRIVATE"), key={"PRIVATE": 1}.popitem()[1]): return 1 / n
        value = step, lambda n, size=len("PRIVATE"): size / n
        """)
    assert b"PRIVATE" not in message
    assert b"987654" not in message
    python(
        FAILURE,
        """
        import ast
        step, short = pickle.loads(data)
        assert failure(step, 0) == (8, "1 / n") and failure(short, 0) == (9, "size / n")
        assert ast.unparse(ast.parse(inspect.getsource(step))).splitlines()[:4] == [
            "@audited(_)", "@_", "@plain",
            "def step(n, size=_, mode='mean', *, low=-float('inf'), on=_, key=_):",
        ]
        assert step.__defaults__ == (9, "mean")
        """,
        data=message,
    )


@pytest.mark.parametrize(
    "edited",
    [
        "def step(n):\n    return 'PRIVATE'\n",
        "def step(n):\n    PRIVATE = 1\n    return n + 1\n",
        "def step_PRIVATE(n):\n    return n + 1\n",
        "step = 'PRIVATE'\nother = 2\nshort = 'PRIVATE lambda'\n",
        "def step(n): '''PRIVATE\n\nshort = lambda n: n + PRIVATE\n",
        "",
    ],
)
def test_a_file_that_was_edited_sends_none_of_its_new_lines(sent, edited):
    cell = "def step(n):\n    return n + 1\nshort = lambda n: n + 2\nvalue = step, short\n"
    message = sent(cell, f"open('cell.py', 'w').write({edited!r})")
    assert b"PRIVATE" not in message
    check = "assert [one(1) for one in pickle.loads(data)] == [2, 3]"
    python(check, data=message, interpreter=sys.executable)


def test_code_that_is_no_function_sends_no_source(sent):
    message = sent("""
        rows = (n for n in range(len("PRIVATE")))  # PRIVATE
        value = rows.gi_code
        """)
    assert b"PRIVATE" not in message


def test_source_is_found_in_any_scope_and_is_the_same_on_every_hop(sent):
    message = sent("""
        from __future__ import annotations
        import math
        def audited(key): return lambda function: function
        class Model:
            @audited("a")
            def make(self, n=len("abc")):  # A comment.
                __count = 0
                async def count(by: Missing = n):
                    nonlocal __count
                    __count += (math
                        .floor(by))
                    "Two words."
                    class Inner: tag = "\\d"
                    return super(), self.__hidden is 1
                return count, [lambda: (n +
                    1) for _ in "a"][0]
        value = Model.make, *Model().make()
        """)
    python(
        """
        import inspect, warnings
        warnings.simplefilter("error")
        before, value = list(warnings.filters), pickle.loads(data)
        assert (ip.dumps(value) == data or not ONE_PYTHON) and warnings.filters == before
        again = ip.loads(ip.dumps(value[0](None)))
        assert "nonlocal __count" in inspect.getsource(again[0])
        assert [*map(inspect.getsource, again)] == [*map(inspect.getsource, value[1:])]
        """,
        data=message,
    )
    assert b"comment" not in message


def test_a_function_whose_asserts_pytest_has_rewritten_has_its_source():
    def check(n):
        assert n != -1  # PRIVATE

    message = ip.dumps(check)
    assert b"assert n != -1\n" in message


def test_the_receivers_memory_does_not_grow_with_a_functions_line_number(sent):
    functions = "".join(f"value.append(lambda: {n})\n" for n in range(100))
    python(
        """
        import inspect, tracemalloc, ironpickle._rebuild
        tracemalloc.start()
        functions = pickle.loads(data)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
        assert inspect.getsourcelines(functions[7])[1] == 50_009
        """,
        data=sent("value = []\n" + "\n" * 50_000 + functions),
    )


@pytest.mark.slow
def test_torchscript_compiles_a_function_that_has_arrived(sent):
    message = sent('''
        import torch
        def audited(key): return lambda function: function
        @audited(
            "PRIVATE")
        def repeat(x, times=len("PRIVATE")):
            # type: (Tensor, int) -> Tensor
            """Adds."""
            for _ in range(times):  # PRIVATE
                """PRIVATE
                """
                x = x + 1
            return x
        class Model(torch.nn.Module):
            def forward(self, x, scale: float = float(len("PRIVATE"))):
        # PRIVATE
                return repeat(x) * scale
        value = Model()
        ''')
    assert b"PRIVATE" not in message
    check = "import torch; assert torch.jit.script(pickle.loads(data))(torch.ones(())) == 56"
    python(check, data=message)


@pytest.mark.slow
def test_paddle_translates_a_function_that_has_arrived(sent):
    message = sent("""
        import functools, numpy as np, paddle
        def scaled(by):
            def decorate(function):
                return functools.wraps(function)(lambda x: function(x) * by)
            return decorate
        @scaled(3)
        def tripled(x):
            _ = scaled
            return x
        @paddle.set_grad_enabled(False)
        def shifted(x, by=np.sqrt(16), low=-float("inf"), act=lambda x: x + 1):  # PRIVATE
            return act(paddle.clip(x + float(by), min=low))
        @paddle.jit.to_static(full_graph=len("PRIVATE") > 0)
        def value(x):
            if x.sum() > 0:  # PRIVATE
                x = shifted(x)
            return x
        value = value, paddle.jit.to_static(tripled, full_graph=True)
        """)
    assert b"PRIVATE" not in message
    python(
        """
        import paddle
        assert [one(paddle.ones([1])).item() for one in pickle.loads(data)] == [6, 3]
        """,
        data=message,
    )
