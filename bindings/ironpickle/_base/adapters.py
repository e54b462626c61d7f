"""Finds a framework's adapter in `_adapters/`, and imports it only once one of its objects is met.

An adapter has these functions, each of which returns None for what it leaves alone:

- `reducer_for(cls)`: the reducer for the instances of a class.
- `reduce_function(function, session)`, which is optional: the reduction of a framework's wrapper.
- `members(obj)`: what a layer holds directly, by the names that its state dict uses.
- `values_of(tensor)`: an array on its memory, or a read-only copy if writes would not reach it.
- `set_mode(module, training)`, which is optional: puts a module in training or evaluation mode.
- `note_write(tensor)`, which is optional: tells autograd that its memory has been written to.
- `remote(tensor, session)`, which is optional: a `Remote` for a tensor that no array can point at.
- `weights_of(model)`, which is optional: the `Weights` of a model that has no state dict.
- `as_plain(obj)`, which is optional: the arguments of `<name>.value` for a dtype or the like.

Its rebuilders' names begin with its own and a dot. A tensor with nothing but plain data reduces to
`made("<name>.tensor", Weight(values), details)`, where the details may hold other tensors. Files
call that rebuilder and `<name>.value` without trust, so those check their input, and run nothing
that the input chooses.
"""

import abc
import functools
import importlib
import sys
from types import FunctionType, ModuleType
from typing import Any

from ironpickle import _native
from ironpickle._base import internals
from ironpickle._base.stored_names import REBUILD

# By the top-level package of a class or of one of its bases.
_ADAPTERS = {
    **{name: name for name in ("jax", "keras", "paddle", "torch")},
    "jaxlib": "jax",
    "tensorflow": "keras",
}
NAMES = frozenset(_ADAPTERS.values())
# The distributions that each of those packages is known to come from, the usual one first.
DISTRIBUTIONS = {
    "jax": ["jax"],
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


class Weights(abc.ABC):
    """The tensors of a model that cannot be written in place, such as a pytree of JAX arrays."""

    @abc.abstractmethod
    def read(self) -> dict[str, Any]:
        """An array for each name. It may be read-only."""

    @abc.abstractmethod
    def blanks(self) -> dict[str, Any]:
        """A new array for each name, with any values."""

    @abc.abstractmethod
    def replaced(self, values: dict[str, Any]) -> Any:
        """The model with these arrays, which it may keep: itself if it can change, or a new one."""


def load(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"ironpickle._adapters.{name}")
    except internals.SYMPTOMS as error:
        internals.diagnose(error, name)
        raise


def of(cls: type) -> list[str]:
    """The adapters of the frameworks that the class derives from."""
    packages = [_package(getattr(base, "__module__", None)) for base in cls.__mro__[:-1]]
    if _ADAPTERS.keys().isdisjoint(packages):
        return []
    return sorted({_ADAPTERS[one] for one in packages if one in _ADAPTERS})


def is_framework(module: object) -> bool:
    return _package(module) in _ADAPTERS


def reducer_for(cls: type) -> Any:
    for name in of(cls):
        try:
            reducer = _call(name, "reducer_for", cls)
        except internals.UnknownVersionError:  # A session must hear of that.
            reducer = functools.partial(_reduce_late, name)
        if reducer is not None:
            return functools.partial(_reduce_with, name, reducer)
    return None


def _reduce_late(name: str, obj: object, session: Any) -> Any:
    reducer = _call(name, "reducer_for", type(obj))
    return reducer(obj, session) if reducer else NotImplemented


def _reduce_with(name: str, reducer: Any, obj: object, session: Any) -> Any:
    """A rebuilder's name is all that says, in the pickle, that the load imports its framework."""
    if session.earlier and name in session.lessons.unknown_frameworks:
        return NotImplemented
    try:
        reduced = reducer(obj, session)
    except internals.SYMPTOMS as error:
        internals.diagnose(error, name)
        raise
    if type(reduced) is tuple and reduced[1] and type(called := reduced[1][0]) is str:
        is_rebuilder = getattr(reduced[0], "__module__", None) == REBUILD
        if is_rebuilder and (package := called.partition(".")[0]) in NAMES:
            session.manifest.add_import(package)
    return reduced


def reduce_function(function: FunctionType, session: Any) -> Any:
    name = _ADAPTERS.get(_package(function.__globals__.get("__name__")))
    if name is None:
        return None
    reduced = _reduce_with(
        name, functools.partial(_call, name, "reduce_function"), function, session
    )
    return None if reduced is NotImplemented else reduced


def members(obj: object) -> Any:
    return _ask(type(obj), "members", obj)


def values_of(obj: object) -> Any:
    return _ask(type(obj), "values_of", obj)


def set_mode(obj: object, training: bool) -> None:
    _ask(type(obj), "set_mode", obj, training)


def note_write(tensor: object) -> None:
    _ask(type(tensor), "note_write", tensor)


def remote(obj: object, session: Any) -> Any:
    return _ask(type(obj), "remote", obj, session)


def as_plain(obj: object) -> tuple[Any, ...] | None:
    parts: tuple[Any, ...] | None = _ask(type(obj), "as_plain", obj)
    return parts


def weights_of(model: object) -> Weights | None:
    """A pytree may be of any class, so JAX is asked whenever it is in use."""
    found: Weights | None = None
    if "keras" in of(type(model)):
        found = _call("keras", "weights_of", model)
    elif "jax" in sys.modules and not hasattr(model, "state_dict"):
        found = _call("jax", "weights_of", model)
    return found


def _ask(cls: type, function: str, *args: object) -> Any:
    for name in of(cls):
        if (answer := _call(name, function, *args)) is not None:
            return answer
    return None


def _call(name: str, function: str, *args: object) -> Any:
    ask = getattr(load(name), function, None)
    try:
        return ask and ask(*args)
    except internals.SYMPTOMS as error:
        internals.diagnose(error, name)
        raise


def _package(module: object) -> str:
    return str(module).partition(".")[0]


_native.upcalls.keep_torch_memory = lambda tensor: load("torch").storages.keep(tensor)
