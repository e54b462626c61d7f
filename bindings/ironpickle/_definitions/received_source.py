"""Keeps the source of code that has arrived in `linecache`, for `inspect` and for tracebacks."""

import functools
import linecache
import re
import types
import weakref
from collections.abc import Sequence
from typing import Any

from ironpickle._definitions.bytecode import code_in

_users: dict[str, set[weakref.ref[types.CodeType]]] = {}


class _Lines(Sequence[str]):
    """A file that has only one function. The empty lines above it take no memory."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._above = text, max(first_line - 1, 0)

    @functools.cached_property
    def _source(self) -> list[str]:
        """Most are never looked at."""
        return re.findall(r".*\n|.+", self._text)

    def __len__(self) -> int:
        return self._above + len(self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)

    def __getitem__(self, index: Any) -> Any:
        found = range(len(self))[index]
        if isinstance(found, range):
            return [self[one] for one in found]
        if found >= self._above:
            return self._source[found - self._above]
        # Some tools parse the whole file, in which an indented function needs a block.
        return "if True:\n" if found == 0 and self._source[0][0].isspace() else "\n"


def keep(source: str, code: types.CodeType) -> None:
    """Until the code, and all the code inside it, is freed."""
    name = code.co_filename
    if name not in linecache.cache:
        lines: Any = _Lines(source, code.co_firstlineno)
        linecache.cache[name] = len(source), None, lines, name
    users = _users.setdefault(name, set())

    tables = _users, linecache.cache  # At exit, globals go before the code does.

    def release(user: weakref.ref[types.CodeType]) -> None:
        users.discard(user)
        for table in () if users else tables:
            table.pop(name, None)

    users.update(weakref.ref(part, release) for part in code_in(code))
