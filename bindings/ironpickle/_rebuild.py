"""The names that our pickles import. They and their arguments are file format.

Each is defined beside the code that writes it, under `@stored_as`.
"""

import importlib
import sys

from ironpickle._base import adapters
from ironpickle._base.rebuilders import array, finish, known, make, shell
from ironpickle._carried import arrival as arrival
from ironpickle._carried.extensions import receive as extension
from ironpickle._carried.finder import find as attribute
from ironpickle._compiled import rebuilding as rebuilding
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


# Data of format 1 may refer to a function or a class by the private module that defined it then,
# such as `ironpickle._saving.save`. These are the modules that hold those definitions.
_STORED_MODULES = {
    "_archive": "_files.archive",
    "_attributes": "_objects.attributes",
    "_classes": "_objects.classes",
    "_compiler": "_compiled.compiler",
    "_connection": "_workers.connection",
    "_containers": "_objects.containers",
    "_dispatch": "_kinds.registered",
    "_extensions": "_carried.choices",
    "_install": "_workers.install",
    "_layer": "_objects.layer",
    "_magic": "_compiled.magic",
    "_namespaces": "_objects.classes",
    "_parameters": "_files.parameters",
    "_pickler": "_messages.pickler",
    "_reduction": "_objects.reduction",
    "_saving": "_files.saving",
    "_sharing": "_workers.sharing",
    "_unpickler": "_messages.unpickler",
}
for _stored, _home in _STORED_MODULES.items():
    sys.modules[f"ironpickle.{_stored}"] = importlib.import_module(f"ironpickle.{_home}")
