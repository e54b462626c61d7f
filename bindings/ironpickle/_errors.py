"""The exceptions, under the names that they have in C++."""

import pickle
from typing import Any, TypeVar, cast


class Error(Exception):
    """The base of ironpickle's exceptions."""

    __module__ = "ironpickle"


class SaveError(Error, pickle.PicklingError):
    """A value cannot be written. Nothing was output."""

    __module__ = "ironpickle"


class LoadError(Error, pickle.UnpicklingError):
    """A message or a plugin cannot be loaded."""

    __module__ = "ironpickle"


class CorruptError(LoadError):
    """The bytes are damaged, or are not ours."""

    __module__ = "ironpickle"


class SchemaError(LoadError):
    """The bytes are whole, but a type in them is unknown here or has changed too much."""

    __module__ = "ironpickle"


class TrustError(LoadError):
    """Loading would run code that the caller has not allowed. None of it has run."""

    __module__ = "ironpickle"


class IncompatibleError(LoadError):
    """The data or the code was made for another platform, ABI, Python or format version."""

    __module__ = "ironpickle"


E = TypeVar("E", bound=Error)


_mixed: dict[tuple[type, type], Any] = {}


def also(ours: type[E], builtin: type[Exception]) -> type[E]:
    """A subclass of both, for code that catches what Python itself raises in that case."""

    def reduce(error: Exception) -> tuple[object, ...]:
        from ironpickle import _rebuild

        return _rebuild.make, ("error", ours, builtin, *error.args)

    if (ours, builtin) not in _mixed:
        body = {"__module__": "ironpickle", "__reduce__": reduce}
        _mixed.setdefault((ours, builtin), type(ours.__name__, (ours, builtin), body))
    return cast(type[E], _mixed[ours, builtin])


def from_system(ours: type[E], code: int, message: str) -> E:
    """An error that is also the OSError for that `errno`."""
    error: Any = also(ours, type(OSError(code, "")))(message)
    error.errno = code
    return cast(E, error)
