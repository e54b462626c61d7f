"""What a code object does, without where it was written.

Its bytes will not do. The compiler leaves a NOP for a line that has no other instruction, joins two
instructions only if they are on one line, and makes the line of a class a constant. So the
instructions are listed without those, each with its constant itself, and each jump with the place
of its target in that list.
"""

import bisect
import dis
import itertools
import re
import sys
import types
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from ironpickle._base import versions
from ironpickle._carried.imports import Statement
from ironpickle._definitions.bytecode import SCOPE_ATTRIBUTES, code_in, globals_of
from ironpickle._definitions.submodules import Mentions, mentions_in
from ironpickle._fingerprint.outline import Outline, value

_IDLE = {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
_BESIDE_NAMES = {*_IDLE, "PUSH_NULL"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_LOCAL_USE = re.compile(r"(?:LOAD|STORE)_FAST")
_READS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_IMPORTERS = {"import_module", "__import__"}
_OPENERS = {*SCOPE_ATTRIBUTES, "get_ipython", "getmodule"}
# pandas, numexpr, DuckDB, patsy and statsmodels look the names in a text up among their caller's.
_TEXT_READERS = {"eval", "query", "evaluate", "sql", "dmatrix", "dmatrices", "from_formula", "ols"}


class Reading(NamedTuple):
    outline: Outline
    # The globals that it or its inner code uses.
    names: tuple[str, ...]
    mentions: Mentions
    # For each use of a global in it or in its inner code, the attributes that are taken at once:
    # `a.b.c()` gives {"a": {("b", "c")}}.
    uses: dict[str, set[tuple[str, ...]]]
    # What it imports by calls with a constant. None if it computes a module's name.
    imported: list[Statement] | None
    # Whether it gets at its globals through a function, a frame, `sys.modules` or IPython.
    opens_globals: bool


# By id: code objects that are equal may differ in what counts here.
_readings: dict[int, Reading] = {}


def reading_of(code: types.CodeType) -> Reading:
    if (known := _readings.get(id(code))) is None:
        known = Reading(_outline_of(code), globals_of(code), mentions_in(code), *_reach_of(code))
        _readings[id(code)] = known
        weakref.finalize(code, _readings.pop, id(code), None).atexit = False
    return known


def _outline_of(code: types.CodeType) -> Outline:
    steps = list(_steps_of(code))
    offsets = [offset for offset, _, _ in steps]

    def place(offset: int) -> int:
        return bisect.bisect_left(offsets, offset)

    listing: list[object] = []
    for _, name, argument in steps:
        listing += name, place(argument) if dis.opmap[name] in _JUMPS else argument
    handlers: list[list[Any]] = []
    for one in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        start, end = place(one.start), place(one.end)
        handler = place(one.target), one.depth, one.lasti
        if handlers and handlers[-1][1:] == [start, *handler]:
            handlers[-1][1] = end
        elif start < end:
            handlers.append([start, end, *handler])
    first = code.co_consts[0] if code.co_consts else None
    return value(
        b"code",
        *sys.version_info[:2],
        *(code.co_name, code.co_qualname, code.co_flags, first if type(first) is str else None),
        *(code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
        *(code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars),
        tuple(map(tuple, handlers)),
        *listing,
    )


def _steps_of(code: types.CodeType) -> Iterator[tuple[int, str, Any]]:
    """Each instruction's offset, name and argument."""
    steps = [one for one in dis.get_instructions(code) if one.opname not in _IDLE]
    # attrs writes the hash of a string into each `__hash__`.
    is_salted = code.co_name == "__hash__" and code.co_filename.startswith("<attrs generated")
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        stored = following.argval if following and following.opname == "STORE_NAME" else None
        is_constant = step.opcode in dis.hasconst
        argument: Any = code.co_consts[step.arg or 0] if is_constant else step.arg
        if stored == "__firstlineno__" or (is_salted and type(argument) is not str and is_constant):
            yield step.offset, "LOAD_CONST", None
        elif stored == "__static_attributes__" and type(argument) is tuple:
            yield step.offset, step.opname, frozenset(argument)
        elif step.opcode in _JUMPS:
            yield step.offset, step.opname, step.argval
        elif type(step.argval) is tuple and len(pair := _LOCAL_USE.findall(step.opname)) == 2:
            yield from ((step.offset, *one) for one in zip(pair, step.argval, strict=True))
        elif step.opname in ("LOAD_FAST", "LOAD_FAST_BORROW", "STORE_FAST"):
            yield step.offset, step.opname.removesuffix("_BORROW"), step.argval
        else:
            yield step.offset, step.opname, argument


def _reach_of(code: types.CodeType) -> tuple[Any, Any, bool]:
    uses: dict[str, set[tuple[str, ...]]] = {}
    imported: list[Statement | None] = []
    opens_globals = False
    for part in code_in(code):
        steps = [one for one in versions.instructions(part) if one.name not in _BESIDE_NAMES]
        for index, (operation, name) in enumerate(steps):
            if operation == "LOAD_CONST":
                _add_words(r"(?<![\w@])@(\w+)", name, uses)  # As in a query of pandas.
            if operation in _READS:
                end = index + 1
                while steps[end].name == "LOAD_ATTR":
                    end += 1
                uses.setdefault(name, set()).add(tuple(one.value for one in steps[index + 1 : end]))
            if not (operation in _READS or operation in ("LOAD_ATTR", "LOAD_FAST", "LOAD_DEREF")):
                continue
            opens_globals |= name in _OPENERS
            if name in _TEXT_READERS:
                arguments = itertools.takewhile(lambda one: "CALL" not in one.name, steps[index:])
                for text in (one.value for one in arguments if one.name == "LOAD_CONST"):
                    _add_words(r"\w+", text, uses)
            if name in _IMPORTERS:
                imported.append(_constant_among(steps[index + 1 : index + 3], ("CALL", 1)))
            elif (operation, name) == ("LOAD_ATTR", "modules") and steps[index - 1].value == "sys":
                if steps[index + 1] == ("LOAD_GLOBAL", "__name__"):
                    opens_globals = True
                else:
                    imported.append(_constant_among(steps[index + 1 : index + 3], None))
    return uses, None if None in imported else imported, opens_globals


def _add_words(pattern: str, text: object, uses: dict[str, set[tuple[str, ...]]]) -> None:
    for word in re.findall(pattern, text) if type(text) is str else ():
        uses.setdefault(word, set()).add(())


def _constant_among(steps: list[versions.Instruction], call: object) -> Statement | None:
    """The module, if the first step loads its name, and the second is that call or a subscript."""
    if len(steps) < 2 or steps[0].name != "LOAD_CONST" or type(steps[0].value) is not str:
        return None
    is_used = steps[1] == call if call else steps[1].name in ("BINARY_SUBSCR", "BINARY_OP")
    return Statement(steps[0].value) if is_used else None
