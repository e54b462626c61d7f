"""python standard_functions.py STEP: sends the standard library's functions by their source.

It takes every STEPth file, and writes counts as JSON. A function is *declined* if its sender would
find no proof. Otherwise it is compiled as a receiver would compile it, and is *wrong* unless that
gives the original's instructions. The comparison uses `dis`, and nothing of the sender's proof.
"""

import collections
import dis
import inspect
import json
import linecache
import sys
import sysconfig
import types
import warnings
from pathlib import Path

from ironpickle import _native
from ironpickle._base import versions
from ironpickle._definitions import compiling, source_table

_LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test"}
_PLACE = inspect.CO_NESTED | getattr(inspect, "CO_METHOD", 0)
_SHAPE = (
    *("co_name", "co_qualname", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount"),
    *("co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable", "co_code", "co_names"),
)


def functions_in(code):
    """Not what only the compiler calls: comprehensions, the bodies of classes, annotations."""
    for one in code.co_consts:
        if type(one) is types.CodeType:
            is_written = one.co_name == "<lambda>" or one.co_name.isidentifier()
            if is_written and one.co_flags & inspect.CO_OPTIMIZED and not _is_evaluator(one):
                yield one
            yield from functions_in(one)


def _is_evaluator(code):
    return versions.is_evaluator(code) or code.co_freevars[:1] == ("__classdict__",)


def outline(one):
    if type(one) is types.CodeType:
        shape = [getattr(one, name) for name in _SHAPE]
        return shape, one.co_flags & ~_PLACE, [*map(outline, one.co_consts)]
    if type(one) in (tuple, frozenset):
        return type(one), (list if type(one) is tuple else sorted)(map(repr, map(outline, one)))
    return type(one), ascii(one)


def outcome_of(code):
    row = _native.notes_of(code).row
    if "proved" not in row.facts:
        return "declined"
    table = source_table.Table(row.encoded)
    table.compile("3.99")
    arrived = table.compiled[row.key]
    if outline(arrived) == outline(code):
        return "same"
    # A receiver does not know which names the sender's file imported. That only chooses between two
    # ways to make the same call.
    context = compiling.context_of(code)
    knowing = compiling.compiled(row.text, context, like=code)
    is_same = outline(knowing) == outline(code) and _words(arrived) == _words(code)
    return "same" if is_same else "wrong"


def _words(code):
    """The names and the constants that it loads and stores, in order."""
    steps = dis.get_instructions(code)
    found = [one.argval for one in steps if one.opcode in (*dis.hasname, *dis.hasconst)]
    return [_words(one) if type(one) is types.CodeType else outline(one) for one in found]


def main(step):
    warnings.simplefilter("ignore")
    root = Path(sysconfig.get_path("stdlib"))
    files = [one for one in root.rglob("*.py") if _LEFT_OUT.isdisjoint(one.relative_to(root).parts)]
    counts, odd = collections.Counter(), []
    for file in sorted(files)[::step]:
        for code in functions_in(compile(file.read_bytes(), file, "exec", dont_inherit=True)):
            outcome = outcome_of(code)
            counts.update([outcome, "all", *["lambdas"] * (code.co_name == "<lambda>")])
            if outcome != "same":
                odd.append(f"{outcome}: {file.relative_to(root)}:{code.co_firstlineno}")
        linecache.clearcache()
    print(json.dumps({"same": 0, "declined": 0, "wrong": 0, **counts, "odd": odd}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
