"""Chooses the reducer for a class: the user's first, then ours, then cloudpickle's.

A reducer takes an object and the `Session`, and returns what `__reduce__` would. This module knows
none of ours: the modules of `_kinds` and `_definitions` add theirs as they are imported.
"""

import copyreg
import enum
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from ironpickle._base import adapters, stock

Reducer: TypeAlias = Callable[[Any, Any], Any]
Finder: TypeAlias = Callable[[Any], Reducer | None]
F = TypeVar("F", bound=Callable[..., Any])


class Family(enum.StrEnum):
    """Objects that no list of classes can describe, so that a function finds their reducer."""

    CLASSES = enum.auto()
    REGISTERED = enum.auto()
    NATIVE = enum.auto()
    FOREIGN = enum.auto()


_exact: dict[type, Reducer] = {}
_inherited: dict[type, Reducer] = {}
_finders: dict[Family, Finder] = {}


def reducer(*classes: type, subclasses: bool = False) -> Callable[[F], F]:
    """With `subclasses`, it also serves those that do not pickle themselves."""

    def add(function: F) -> F:
        (_inherited if subclasses else _exact).update(dict.fromkeys(classes, function))
        return function

    return add


def finder(family: Family) -> Callable[[Finder], Finder]:
    """The function gets an object, and returns the reducer for its class, or None."""
    return lambda function: _finders.setdefault(family, function)


def reducer_for(obj: object, table: Mapping[type, Any] | None) -> Reducer | None:
    """For every object of this one's class. `table` is the `dispatch_table` of a user's pickler."""
    cls = type(obj)
    if issubclass(cls, type):
        return _finders[Family.CLASSES](obj)
    if table is not None and (theirs := table.get(cls)) and not stock.is_stock(theirs):
        return lambda obj, session: session.once(theirs, obj)
    if found := _finders[Family.REGISTERED](obj):
        return found
    listed = stock.reducers.get(cls)
    is_users = cls in copyreg.dispatch_table if listed is None else not stock.is_stock(listed)
    if not is_users and (found := _ours(obj)):
        return found
    return None if listed is None else lambda obj, session: listed(obj)


def _ours(obj: object) -> Reducer | None:
    cls = type(obj)
    if found := _exact.get(cls) or _finders[Family.NATIVE](obj):
        return found
    for base in cls.__mro__:
        if base in _inherited and not pickles_itself(cls, base):
            return _inherited[base]
    return adapters.reducer_for(cls) or _finders[Family.FOREIGN](obj)


def pickles_itself(cls: type, below: type) -> bool:
    """Whether a class between the two says how it is pickled."""
    return any(
        name in vars(base)
        for base in cls.__mro__[: cls.__mro__.index(below)]
        for name in ("__reduce__", "__reduce_ex__", "__getstate__")
    )
