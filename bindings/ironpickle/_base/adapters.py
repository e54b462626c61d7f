"""Finds a framework's adapter in `_adapters/`, and imports it only once one of its objects is met.

An adapter has these functions, each of which returns None for what it leaves alone:

- `reducer_for(cls)`: the reducer for the instances of a class.
- `reduce_function(function, session)`: the reduction of a wrapper that the framework has made.
- `members(obj)`: what a layer holds directly, by the names that its state dict uses.
- `values_of(tensor)`: an array on its memory, or a read-only copy if writes would not reach it.
- `set_mode(module, training)`, which is optional: puts a module in training or evaluation mode.
- `remote(tensor, session)`, which is optional: a `Remote` for a tensor that no array can point at.

Its rebuilders' names begin with its own and a dot. A tensor with nothing but plain data reduces to
`made("<name>.tensor", Weight(values), details)`, where the details may hold other tensors. Files
call that rebuilder without trust, so it checks its input, and runs nothing that the input chooses.
"""

import abc
import functools
import importlib
from types import FunctionType, ModuleType
from typing import Any

from ironpickle import _native
from ironpickle._base.stored_names import REBUILD

# By the top-level package of a class or of one of its bases.
_ADAPTERS = {"torch": "torch", "paddle": "paddle", "keras": "keras", "tensorflow": "keras"}
NAMES = frozenset(_ADAPTERS.values())
_PACKAGES = {name: [one for one, its in _ADAPTERS.items() if its == name] for name in NAMES}
# The distributions that each of those packages is known to come from, the usual one first.
DISTRIBUTIONS = {
    "torch": ["torch"],
    "paddle": ["paddlepaddle", "paddlepaddle-gpu"],
    "keras": ["keras", "keras-nightly"],
    "tensorflow": ["tensorflow", "tensorflow-cpu", "tf-nightly"],
}


class Remote(abc.ABC):
    """A tensor, as on a GPU, and its copy in main memory. A session's copies keep their ties."""

    @abc.abstractmethod
    def read(self) -> Any:
        """The copy, with the tensor's values."""

    @abc.abstractmethod
    def blank(self) -> Any:
        """The copy, with any values."""

    @abc.abstractmethod
    def write(self) -> None:
        """Gives the tensor the copy's values."""

    @abc.abstractmethod
    def first_byte(self) -> Any:
        """A view of the tensor itself, which is empty if the tensor is."""


def load(name: str) -> ModuleType:
    return importlib.import_module(f"ironpickle._adapters.{name}")


def of(cls: type) -> list[str]:
    """The adapters of the frameworks that the class derives from."""
    packages = [_package(getattr(base, "__module__", None)) for base in cls.__mro__[:-1]]
    if _ADAPTERS.keys().isdisjoint(packages):
        return []
    return sorted({_ADAPTERS[one] for one in packages if one in _ADAPTERS})


def is_framework(module: object) -> bool:
    return _package(module) in _ADAPTERS


def reducer_for(cls: type) -> Any:
    reducer = _ask(cls, "reducer_for", cls)
    return reducer and functools.partial(_reduce_with, reducer)


def _reduce_with(reducer: Any, obj: object, session: Any) -> Any:
    """A rebuilder's name is all that says, in the pickle, that the load imports its framework."""
    reduced = reducer(obj, session)
    if type(reduced) is tuple and reduced[1] and type(name := reduced[1][0]) is str:
        is_rebuilder = getattr(reduced[0], "__module__", None) == REBUILD
        for package in _PACKAGES.get(name.partition(".")[0], ()) if is_rebuilder else ():
            session.manifest.add_import(package)
    return reduced


def reduce_function(function: FunctionType, session: Any) -> Any:
    name = _ADAPTERS.get(_package(function.__globals__.get("__name__")))
    return name and _reduce_with(load(name).reduce_function, function, session)


def members(obj: object) -> Any:
    return _ask(type(obj), "members", obj)


def values_of(obj: object) -> Any:
    return _ask(type(obj), "values_of", obj)


def set_mode(obj: object, training: bool) -> None:
    _ask(type(obj), "set_mode", obj, training)


def remote(obj: object, session: Any) -> Any:
    return _ask(type(obj), "remote", obj, session)


def _ask(cls: type, function: str, *args: object) -> Any:
    for name in of(cls):
        ask = getattr(load(name), function, None)
        if ask and (answer := ask(*args)) is not None:
            return answer
    return None


def _package(module: object) -> str:
    return str(module).partition(".")[0]


_native.upcalls.keep_torch_memory = lambda tensor: load("torch").storages.keep(tensor)
