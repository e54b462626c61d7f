"""cloudpickle for C++: native classes, their Python subclasses and their code, in any process."""

from ironpickle import _definitions as _definitions
from ironpickle import _kinds as _kinds
from ironpickle import _rebuild as _rebuild
from ironpickle._base.errors import (
    CorruptError,
    Error,
    IncompatibleError,
    LoadError,
    SaveError,
    SchemaError,
    TrustError,
    VersionWarning,
)
from ironpickle._base.stored_names import stored_as as _stored_as
from ironpickle._carried.choices import (
    carry,
    list_registry_pickle_by_value,
    register_pickle_by_value,
    unregister_pickle_by_value,
)
from ironpickle._compiled.compiler import compile_plugin
from ironpickle._compiled.magic import load_ipython_extension as load_ipython_extension
from ironpickle._files.archive import Archive, CodeInfo, TensorInfo, TypeInfo, restore
from ironpickle._files.archive import open as open
from ironpickle._files.explanation import Explanation, explain
from ironpickle._files.parameters import (
    Unmatched,
    load_parameters,
    read_parameters,
    save_parameters,
)
from ironpickle._files.parts import PartInfo
from ironpickle._files.saving import save
from ironpickle._fingerprint.entry import fingerprint
from ironpickle._kinds.registered import register
from ironpickle._messages.pickler import DEFAULT_PROTOCOL, Pickler, dump, dumps, wrap
from ironpickle._messages.unpickler import load, loads
from ironpickle._native import types
from ironpickle._objects.classes import load_plugin
from ironpickle._objects.layer import Layer
from ironpickle._objects.references import Reference
from ironpickle._objects.training import paddle_layer, torch_module
from ironpickle._workers.connection import Decoder, Encoder
from ironpickle._workers.install import install, uninstall
from ironpickle._workers.reload import reload as reload
from ironpickle._workers.sharing import Shared, share

__version__ = "0.1.0"
CloudPickler = Pickler

# `open` and `reload` are left out, so that `import *` cannot hide the built-in or importlib's.
__all__ = [
    "DEFAULT_PROTOCOL",
    "Archive",
    "CloudPickler",
    "CodeInfo",
    "CorruptError",
    "Decoder",
    "Encoder",
    "Error",
    "Explanation",
    "IncompatibleError",
    "Layer",
    "LoadError",
    "PartInfo",
    "Pickler",
    "Reference",
    "SaveError",
    "SchemaError",
    "Shared",
    "TensorInfo",
    "TrustError",
    "TypeInfo",
    "Unmatched",
    "VersionWarning",
    "carry",
    "compile_plugin",
    "dump",
    "dumps",
    "explain",
    "fingerprint",
    "install",
    "list_registry_pickle_by_value",
    "load",
    "load_parameters",
    "load_plugin",
    "loads",
    "paddle_layer",
    "read_parameters",
    "register",
    "register_pickle_by_value",
    "restore",
    "save",
    "save_parameters",
    "share",
    "torch_module",
    "types",
    "uninstall",
    "unregister_pickle_by_value",
    "wrap",
]

_unlisted = "load_ipython_extension", "open", "reload"
for _name in {*__all__, *_unlisted} - {"CloudPickler", "DEFAULT_PROTOCOL"}:
    _stored_as(_name, __name__)(globals()[_name])
