"""One module for each framework, imported only once one of its objects is met.

An adapter has these functions, each of which returns None for what it leaves alone:

- `reducer_for(cls)`: the reducer for the instances of a class.
- `reduce_function(function, session)`: the reduction of a wrapper that the framework has made.
- `members(obj)`: what a layer holds directly, by the names that its state dict uses.

Its rebuilders' names begin with its own and a dot. A tensor with nothing but plain data reduces to
`made("<name>.tensor", Weight(values), details)`, where the details may hold other tensors. Files
call that rebuilder without trust, so it checks its input, and runs nothing that the input chooses.
"""

import contextvars
import importlib
import os
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from ironpickle._kinds import Reducer

if TYPE_CHECKING:
    from ironpickle._session import Session

# By the top-level package of a class or of one of its bases.
_ADAPTERS = {"torch": "torch", "paddle": "paddle", "keras": "keras", "tensorflow": "keras"}
NAMES = frozenset(_ADAPTERS.values())

chosen_device: contextvars.ContextVar[str | None] = contextvars.ContextVar("device", default=None)


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def reducer_for(cls: type) -> Reducer | None:
    found = (adapter.reducer_for(cls) for adapter in _adapters_for(cls))
    return next(filter(None, found), None)


def reduce_function(function: FunctionType, session: "Session") -> Any:
    name = _ADAPTERS.get(_package(function.__globals__.get("__name__")))
    return name and load(name).reduce_function(function, session)


def members(obj: object) -> Mapping[str, object] | None:
    found = (adapter.members(obj) for adapter in _adapters_for(type(obj)))
    return next((one for one in found if one is not None), None)


def _adapters_for(cls: type) -> list[ModuleType]:
    packages = {_package(base.__module__) for base in cls.__mro__}
    return [load(name) for name in sorted({_ADAPTERS[one] for one in packages & _ADAPTERS.keys()})]


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def choose_device(device: str | None) -> contextvars.Token[str | None]:
    """For one load. A load inside another keeps the outer one's choice."""
    return chosen_device.set(
        device or chosen_device.get() or os.getenv("IRONPICKLE_DEVICE") or None
    )


# Where the load that is under way must put every tensor, if not on its own device.
device_override = chosen_device.get
