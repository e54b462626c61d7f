"""The names that our pickles import. They and their arguments are file format.

Each is defined beside the code that writes it, under `@stored_as`. Importing this module also adds
every reducer, rebuilder and upcall that the user's own values may need.
"""

from typing import Any

from ironpickle import _definitions as _definitions
from ironpickle import _kinds as _kinds
from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.rebuilders import Loading, array, finish, known, make, shell
from ironpickle._base.stored_names import public
from ironpickle._carried import arrival as arrival
from ironpickle._carried.extensions import receive as extension
from ironpickle._carried.finder import find as attribute
from ironpickle._messages.unpickler import load_call as load
from ironpickle._messages.unpickler import load_with
from ironpickle._objects.classes import NativeMeta, Object, native_class
from ironpickle._objects.classes import rebuild_plugin as plugin
from ironpickle._objects.layer import HookHandle
from ironpickle._objects.reduction import allocate, attach, construct, fill, storage

__all__ = [
    "HookHandle",
    "NativeMeta",
    "Object",
    "allocate",
    "array",
    "attach",
    "attribute",
    "construct",
    "extension",
    "fill",
    "finish",
    "known",
    "load",
    "load_with",
    "make",
    "native_class",
    "plugin",
    "shell",
    "storage",
]

# Classes that derive from a framework's, by their adapters. That is imported when a pickle asks.
_OF_ADAPTERS = {"TorchLayer": "torch", "TorchLayerPart": "torch", "PaddleLayer": "paddle"}


def __getattr__(name: str) -> object:
    if name not in _OF_ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(adapters.load(_OF_ADAPTERS[name]), name)


# These two take long to import, and few processes need them.


def _compile_again(*request: Any) -> Any:
    from ironpickle._compiled import rebuilding

    return rebuilding.compile_again(*request)


def _finish_load(load: _native.Load, prefers_local: bool) -> Any:
    from ironpickle._files import archive

    return archive.finish_load(load, Loading(prefers_local))


_native.upcalls.compile_again, _native.upcalls.finish_load = _compile_again, _finish_load
public(_native.types)
