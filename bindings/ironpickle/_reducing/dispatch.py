"""Chooses the reducer for a class: the user's first, then ours, then cloudpickle's.

A reducer takes an object and the `Session`, and returns what `__reduce__` would. This module knows
none of ours: the modules of `_kinds` and `_definitions` add theirs as they are imported.
"""

import copyreg
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from ironpickle._base import adapters, stock

Reducer: TypeAlias = Callable[[Any, Any], Any]
Finder: TypeAlias = Callable[[Any], Reducer | None]
F = TypeVar("F", bound=Callable[..., Any])


class Family(enum.StrEnum):
    """Objects that no list of classes can describe, so that a function finds their reducer."""

    CLASSES = enum.auto()
    REGISTERED = enum.auto()
    ARRAYS = enum.auto()
    NATIVE = enum.auto()
    FOREIGN = enum.auto()
    BRIDGES = enum.auto()
    SWIG_PROXIES = enum.auto()
    ARROW = enum.auto()
    FRAMES = enum.auto()
    PROXIES = enum.auto()
    SUBCLASSES = enum.auto()
    SHARED_STATE = enum.auto()


# The methods by which a class says how it is pickled.
PICKLING = "__reduce__", "__reduce_ex__", "__getstate__"

_exact: dict[type, Reducer] = {}
_inherited: dict[type, tuple[Reducer, Sequence[str]]] = {}
_finders: dict[Family, Finder] = {}
# Our choice for each static type, such as `date`. Those can neither change nor be freed.
_settled: dict[type, Reducer | None] = {}
# For each kind of destination, the plans that are kept from pass to pass: see `route.cpp`.
lasting_plans: dict[object, dict[int, Any]] = {}
_IS_HEAP_TYPE = 1 << 9


def reducer(
    *classes: type, subclasses: bool = False, unless: Sequence[str] = PICKLING
) -> Callable[[F], F]:
    """With `subclasses`, it also serves those that define none of the methods in `unless`."""

    def add(function: F) -> F:
        _settled.clear()
        forget_plans()
        if subclasses:
            _inherited.update(dict.fromkeys(classes, (function, unless)))
        else:
            _exact.update(dict.fromkeys(classes, function))
        return function

    return add


def forget_plans() -> None:
    for plans in list(lasting_plans.values()):
        plans.clear()


def finder(family: Family) -> Callable[[Finder], Finder]:
    """The function gets an object, and returns the reducer for its class, or None."""

    def add(function: Finder) -> Finder:
        _finders[family] = function  # An import that was interrupted may have left one.
        return function

    return add


def hosts_reducer_for(cls: type, table: Mapping[type, Any] | None) -> Reducer | None:
    """From the `dispatch_table` of a user's pickler, which comes before any other."""
    theirs = None if table is None or issubclass(cls, type) else table.get(cls)
    if not theirs or stock.is_stock(theirs):
        return None
    return lambda obj, session: session.once(theirs, obj)


def reducer_for(obj: object) -> Reducer | None:
    """For every object of this one's class."""
    cls = type(obj)
    if issubclass(cls, type):
        return _finders[Family.CLASSES](obj)
    if found := _finders[Family.REGISTERED](obj):
        return found
    listed = stock.reducers.get(cls)
    is_users = cls in copyreg.dispatch_table if listed is None else not stock.is_stock(listed)
    if not is_users:
        if cls.__flags__ & _IS_HEAP_TYPE:
            found = _ours(obj)
        else:
            found = _settled[cls] if cls in _settled else _settled.setdefault(cls, _ours(obj))
        if found:
            return found
    return None if listed is None else lambda obj, session: listed(obj)


def _ours(obj: object) -> Reducer | None:
    cls = type(obj)
    if found := _exact.get(cls) or _finders[Family.ARRAYS](obj) or _finders[Family.NATIVE](obj):
        return found
    for base in cls.__mro__:
        if base in _inherited and not pickles_itself(cls, base, _inherited[base][1]):
            return _inherited[base][0]
    if found := adapters.reducer_for(cls) or _finders[Family.FOREIGN](obj):
        return found
    if found := _finders[Family.BRIDGES](obj):
        return found
    if (
        cls.__reduce__ is object.__reduce__
        and cls.__reduce_ex__ is object.__reduce_ex__
        and cls.__getstate__ is object.__getstate__
    ):
        # Most classes end here. The other families mend a reduction of their own.
        return _finders[Family.SHARED_STATE](obj)
    return (
        _finders[Family.ARROW](obj)
        or _finders[Family.FRAMES](obj)
        or _finders[Family.PROXIES](obj)
        or _finders[Family.SWIG_PROXIES](obj)
        or _finders[Family.SUBCLASSES](obj)
    )


def pickles_itself(cls: type, below: type, names: Sequence[str] = PICKLING) -> bool:
    """Whether a class between the two says how it is pickled."""
    return any(
        name in vars(base) for base in cls.__mro__[: cls.__mro__.index(below)] for name in names
    )
