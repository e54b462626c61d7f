"""Lists the calls in a pickle by following its opcodes, with no unpickler: nothing runs.

A stack of stand-ins is kept, each with the place in the pickle at which it begins. Texts, bytes and
numbers stand for themselves, as do tuples and what a dict has under texts. An import is a `Name`,
the result of a call is a `Call`, and anything else is None.
"""

import dataclasses
import pickletools
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ironpickle._base.errors import CorruptError

_PUTS = {"PUT", "BINPUT", "LONG_BINPUT"}
_GETS = {"GET", "BINGET", "LONG_BINGET"}
_TUPLES = {"TUPLE", "EMPTY_TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"}
_FILLING = {"APPEND", "APPENDS", "ADDITEMS", "BUILD", "SETITEM", "SETITEMS", "MEMOIZE", "DUP"}


class Name(NamedTuple):
    module: str
    name: str


@dataclasses.dataclass(eq=False, repr=False)
class Call:
    function: Any
    args: Any
    start: int
    end: int


def calls_in(file: IO[bytes]) -> Iterator[Call]:
    """Of the file's next pickle, in the order in which a load would make them."""
    try:
        yield from _Machine().run(file)
    except (LookupError, OverflowError, ValueError, Warning) as error:
        raise CorruptError(
            "the pickle is damaged or cut short. Get it again from where it was saved."
        ) from error


class _Machine:
    def __init__(self) -> None:
        self._values: list[Any] = []
        self._starts: list[int] = []
        # For each mark: the height of the stack, and the mark's own place.
        self._marks: list[tuple[int, int]] = []
        self._memo: dict[Any, Any] = {}

    def run(self, file: IO[bytes]) -> Iterator[Call]:
        values, marks, memo = self._values, self._marks, self._memo
        for opcode, argument, place in pickletools.genops(file):
            name, place = opcode.name, place or 0
            if name == "MARK":
                marks.append((len(values), place))
            elif name == "MEMOIZE" or name in _PUTS:
                memo[len(memo) if argument is None else argument] = values[-1]
            elif name == "POP" and marks and marks[-1][0] == len(values):
                marks.pop()
            else:
                taken, start = self._take(opcode, place) if opcode.stack_before else ([], place)
                if name == "REDUCE":
                    yield (value := Call(taken[0], taken[1], start, place + 1))
                else:
                    value = memo[argument] if name in _GETS else _result(name, argument, taken)
                for _ in opcode.stack_after:
                    values.append(value)
                    self._starts.append(start)

    def _take(self, opcode: pickletools.OpcodeInfo, place: int) -> tuple[list[Any], int]:
        """Its operands, and where the first begins."""
        height, wanted = len(self._values), opcode.stack_before
        count = len(wanted)
        if pickletools.markobject in wanted:
            height, place = self._marks.pop()
            count = wanted.index(pickletools.markobject)
        if not count <= height <= len(self._values):
            raise IndexError
        first = height - count
        taken, start = self._values[first:], self._starts[first] if count else place
        del self._values[first:], self._starts[first:]
        return taken, start


def _result(name: str, argument: Any, taken: list[Any]) -> Any:
    if name in _TUPLES:
        return tuple(taken)
    if name in ("EMPTY_DICT", "DICT"):
        name, taken = "SETITEMS", [{}, *taken]
    if name in ("SETITEM", "SETITEMS") and type(taken[0]) is dict:
        pairs = zip(taken[1::2], taken[2::2], strict=True)
        taken[0].update(pair for pair in pairs if type(pair[0]) is str)
    if name in _FILLING:
        return taken[0]
    if name in ("GLOBAL", "STACK_GLOBAL"):
        parts = taken or argument.split(" ", 1)
        return Name(*parts) if [*map(type, parts)] == [str, str] else None
    return argument
