"""The kinds of object that cloudpickle refuses or changes. Each has its reducer and rebuilder.

A reducer takes the object and the session, and returns what `__reduce__` would. A pickle reaches a
rebuilder through `_rebuild.make` or `_rebuild.finish`, by a name that is file format.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ironpickle import _rebuild

if TYPE_CHECKING:
    from ironpickle._session import Session

Reducer: TypeAlias = Callable[[Any, "Session"], Any]
F = TypeVar("F", bound=Callable[..., Any])

rebuilders: dict[str, Callable[..., Any]] = {}
reducers: dict[type, Reducer] = {}
inherited_reducers: dict[type, Reducer] = {}


def reducer(*classes: type, subclasses: bool = False) -> Callable[[F], F]:
    """With `subclasses`, it also serves those that do not pickle themselves."""

    def add(function: F) -> F:
        (inherited_reducers if subclasses else reducers).update(dict.fromkeys(classes, function))
        return function

    return add


def rebuilder(name: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        rebuilders[name] = function
        return function

    return add


def made(name: str, *args: Any) -> tuple[Any, Any]:
    """A reduction: the object is what that rebuilder returns for these arguments."""
    return _rebuild.make, (name, *args)


def then(reduced: tuple[Any, ...], name: str, *args: Any) -> tuple[Any, ...]:
    """Adds a rebuilder that gets the object and these arguments, which may refer back to it."""
    return *reduced[:2], (name, *args), None, None, _rebuild.finish


def pickles_itself(cls: type, below: type) -> bool:
    """Whether a class between the two says how it is pickled."""
    return any(
        name in vars(base)
        for base in cls.__mro__[: cls.__mro__.index(below)]
        for name in ("__reduce__", "__reduce_ex__", "__getstate__")
    )


@rebuilder("attributes")
def set_attributes(obj: object, state: Any) -> None:
    """What pickle does with the state of a class that has no `__setstate__`."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    if attributes:
        vars(obj).update(attributes)
    for name, value in (slots or {}).items():
        object.__setattr__(obj, name, value)
