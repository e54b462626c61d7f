"""Finds the entries that hold a class, in a table that its hooks fill.

Such an entry is the class, or an instance, a factory or a *record*: any object with the class in
one of its fields.
"""

import contextlib
import functools
import gc
import itertools
import operator
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from ironpickle._definitions.hooks import CONSTANTS, MAPS, TABLES

# Each key on the way to an entry, with what it leads to. An item of a list or a set has no key.
Entry: TypeAlias = tuple[tuple[Any, Any], ...]

_MOST_LEVELS = 3


class Entries:
    """Those of one table. It may be long, so no Python code runs for a bare class or a constant."""

    def __init__(self, table: Any, levels: int = _MOST_LEVELS) -> None:
        is_map = issubclass(type(table), MAPS)
        items = dict(table.items()) if is_map else {}
        self._values = list(items.values() if is_map else table)
        self._keys = list(items) if is_map else [None] * len(self._values)
        kinds = {kind for kind in set(map(type, self._values)) if not issubclass(kind, type)}
        may_hold = kinds.difference(CONSTANTS).__contains__
        # By the id of each class that is inside a value.
        self._inside: dict[int, list[Entry]] = {}
        for key, value in self._where(map(may_hold, map(type, self._values))):
            if not issubclass(type(value), TABLES):
                for held in set(map(id, held_by(value))):
                    self._inside.setdefault(held, []).append(((key, value),))
            elif levels > 1:
                for held, entry in Entries(value, levels - 1)._all():
                    self._inside.setdefault(held, []).append(((key, value), *entry))

    def _where(self, chosen: Iterable[object]) -> Iterator[tuple[Any, Any]]:
        return itertools.compress(zip(self._keys, self._values, strict=True), chosen)

    def _all(self) -> Iterator[tuple[int, Entry]]:
        for step in self._where(map(issubclass, map(type, self._values), itertools.repeat(type))):
            yield id(step[1]), (step,)
        yield from ((held, one) for held, some in self._inside.items() for one in some)

    def of(self, cls: type) -> list[Entry]:
        bare = self._where(map(operator.is_, self._values, itertools.repeat(cls)))
        return [*((step,) for step in bare), *self._inside.get(id(cls), ())]


def held_by(value: Any) -> Iterable[object]:
    kind = type(value)
    if kind is types.FunctionType:
        return *gc.get_referents(*value.__closure__ or ()), *(value.__defaults__ or ())
    if kind is types.MethodType:
        return (value.__self__,)
    if kind is weakref.ref:
        return (value(),)
    if issubclass(kind, functools.partial):
        return value.func, *value.args
    return kind, *fields_of(value).values()


def fields_of(record: Any) -> dict[Any, Any]:
    kind = type(record)
    if issubclass(kind, dict):
        return dict(record)
    if issubclass(kind, tuple | list):
        return dict(zip(getattr(kind, "_fields", range(len(record))), record, strict=False))
    fields = {}
    for base in kind.__mro__:
        for name in vars(base).get("__slots__", ()):
            with contextlib.suppress(AttributeError, KeyError):
                fields[name] = vars(base)[name].__get__(record)
    if not issubclass(kind, type | types.ModuleType):
        with contextlib.suppress(AttributeError):
            fields |= object.__getattribute__(record, "__dict__")
    return fields
