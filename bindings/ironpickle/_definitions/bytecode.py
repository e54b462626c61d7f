"""What can be read from a code object, with the functions and classes that are nested in it."""

import dis
import inspect
import types
from collections.abc import Iterable, Iterator, Set

from ironpickle._base import versions

# A line, and a column in bytes of UTF-8.
Place = tuple[int, int]

# The ways to reach a function's globals without naming them.
SCOPE_BUILTINS = frozenset({"eval", "exec", "globals"})
SCOPE_ATTRIBUTES = frozenset({"__globals__", "f_globals"})

_GLOBAL_USES = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL"}


def may_read_scope(names: Iterable[str], words: Iterable[str]) -> bool:
    """Given the globals that some code uses, and all of its words."""
    return not (SCOPE_BUILTINS.isdisjoint(names) and SCOPE_ATTRIBUTES.isdisjoint(words))


def code_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_in(constant)


def names_with(code: types.CodeType, *operations: str) -> set[str]:
    """The names that its instructions of those kinds use. Most code has none, which is quick."""
    wanted = {dis.opmap[one] for one in operations}
    return {
        step.argval
        for part in code_in(code)
        if not wanted.isdisjoint(part.co_code[::2])
        for step in dis.get_instructions(part)
        if step.opcode in wanted
    }


def globals_of(code: types.CodeType) -> tuple[str, ...]:
    """The globals that it uses. The body of a class reads one for each name that it has not set."""
    return tuple(dict.fromkeys(_globals_in(code, frozenset())))


def _globals_in(code: types.CodeType, of_class: Set[str]) -> Iterator[str]:
    """A lazy annotation in a class looks first among the names that the whole body has set."""
    own = {"__annotations__", "__name__"}
    for operation, name in versions.instructions(code):
        if operation == "STORE_NAME":
            own.add(name)
        elif (
            operation in _GLOBAL_USES
            or (operation == "LOAD_NAME" and name not in own)
            or (operation == "LOAD_FROM_DICT_OR_GLOBALS" and name not in of_class)
        ):
            yield name
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _globals_in(constant, of_class if is_function else own)


def words_in(code: types.CodeType, with_locals: bool = True) -> Iterator[object]:
    """Its names, texts and numbers."""
    for part in code_in(code):
        yield from part.co_names
        yield from part.co_varnames + part.co_cellvars if with_locals else ()
        yield from _flattened(versions.constants_of(part))


def _flattened(constants: Iterable[object]) -> Iterator[object]:
    for one in constants:
        if isinstance(one, tuple):
            yield from _flattened(one)
        elif isinstance(one, slice):
            yield from _flattened((one.start, one.stop, one.step))
        elif isinstance(one, frozenset):
            yield from _flattened(sorted(one, key=repr))
        elif isinstance(one, str | bytes | int | float | complex):
            yield one


def spans_in(code: types.CodeType) -> Iterator[tuple[Place, Place]]:
    """Where each instruction's text starts and ends. The code's first line counts as line 1."""
    above = code.co_firstlineno - 1
    for part in code_in(code):
        for line, end_line, column, end_column in part.co_positions():
            if line and end_line and column is not None and end_column:
                yield (line - above, column), (end_line - above, end_column)
