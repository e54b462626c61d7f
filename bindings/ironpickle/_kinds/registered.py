"""Reducers that the user gives for classes that they cannot edit."""

import copyreg
import functools
from collections.abc import Callable
from typing import Any

from ironpickle._base.stored_names import public
from ironpickle._kinds import foreign, subclasses
from ironpickle._kinds.bridges import wrapped
from ironpickle._reducing.dispatch import Family, Reducer, finder, forget_plans
from ironpickle._reducing.session import Session

_registered: dict[type, Callable[[Any], Any]] = {}


@public
def register(cls: type, reducer: Callable[[Any], Any] | None) -> None:
    """Says how to save the instances of a class that you cannot edit, and of its subclasses.

    `reducer(obj)` returns what `__reduce__` would. If the result is `(cls, arguments)`, an
    instance of a Python subclass keeps its class and its attributes. None removes the reducer.
    """
    if not isinstance(cls, type) or not (reducer is None or callable(reducer)):
        raise TypeError(
            "register takes a class, and a function that returns what __reduce__ would."
        )
    if reducer is None:
        _registered.pop(cls, None)
    else:
        _registered[cls] = reducer
    forget_plans()


def has_users_reducer(cls: type) -> bool:
    """From `register` or from `copyreg`, which has one of its own for `complex`."""
    if cls in copyreg.dispatch_table and cls is not complex:
        return True
    return bool(_registered) and not _registered.keys().isdisjoint(cls.__mro__)


@finder(Family.REGISTERED)
def _find_reducer(obj: object) -> Reducer | None:
    for base in type(obj).__mro__ if _registered else ():
        if own := _registered.get(base):
            if foreign.native_base(type(obj)):
                return lambda obj, session: foreign.with_python_half(obj, own(obj))
            return functools.partial(_reduce, base, own)
    return None


def _reduce(base: type, own: Callable[[Any], Any], obj: object, session: Session) -> Any:
    reduced = own(obj)
    wrapped.require_whole(type(obj), reduced)
    return subclasses.extend(obj, base, reduced, session, is_registered=True)
