"""Chooses the reducer for a class: the user's first, then ours, then cloudpickle's."""

import copyreg
import importlib
from collections.abc import Callable, Mapping
from typing import Any

from ironpickle import _adapters, _cloudpickle, _kinds, _native
from ironpickle._kinds import Reducer, classes, foreign, native

for _module in ("caches", "code", "errors", "handles", "threads", "weak"):
    importlib.import_module(f"{_kinds.__name__}.{_module}")

_registered: dict[type, Callable[[Any], Any]] = {}


def register(cls: type, reducer: Callable[[Any], Any] | None) -> None:
    """Says how to save the instances of a class that you cannot edit, and of its subclasses.

    `reducer(obj)` returns what `__reduce__` would. If the class is native and the result is
    `(cls, arguments)`, an instance of a Python subclass keeps its class and its attributes. None
    removes the reducer.
    """
    if not isinstance(cls, type) or not (reducer is None or callable(reducer)):
        raise TypeError(
            "register takes a class, and a function that returns what __reduce__ would."
        )
    if reducer is None:
        _registered.pop(cls, None)
    else:
        _registered[cls] = reducer


def reducer_for(obj: object, table: Mapping[type, Any] | None) -> Reducer | None:
    """For every object of this one's class. `table` is the `dispatch_table` of a user's pickler."""
    cls = type(obj)
    if issubclass(cls, type):
        return classes.reduce_class
    if table is not None and (theirs := table.get(cls)) and not _cloudpickle.is_stock(theirs):
        return lambda obj, session: session.once(theirs, obj)
    for base in cls.__mro__ if _registered else ():
        if own := _registered.get(base):
            return lambda obj, session: foreign.with_python_half(obj, own(obj))
    stock = _cloudpickle.reducers.get(cls)
    if stock is not None and not _cloudpickle.is_stock(stock):
        return lambda obj, session: stock(obj)
    if stock is None and cls in copyreg.dispatch_table:
        return None
    if found := _ours(obj):
        return found
    return None if stock is None else lambda obj, session: stock(obj)


def _ours(obj: object) -> Reducer | None:
    cls = type(obj)
    if cls in _kinds.reducers:
        return _kinds.reducers[cls]
    if _native.is_native(obj):
        return native.reduce_object
    for base in cls.__mro__:
        if base in _kinds.inherited_reducers and not _kinds.pickles_itself(cls, base):
            return _kinds.inherited_reducers[base]
    if found := _adapters.reducer_for(cls) or foreign.reducer_for(cls):
        return found
    if cls.__name__ == "cython_function_or_method":
        return lambda obj, session: session.needs.reduce(obj) or NotImplemented
    return None
