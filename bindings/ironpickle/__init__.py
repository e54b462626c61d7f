"""cloudpickle for C++: native classes, their Python subclasses and their code, in any process."""

import importlib as _importlib
import os as _os
import sys as _sys
import typing as _typing

from ironpickle import _native
from ironpickle._base import moved_modules as _moved_modules
from ironpickle._base import working_folder as _working_folder  # noqa: F401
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
from ironpickle._messages.entry import loads
from ironpickle._workers import forks as _forks

if _typing.TYPE_CHECKING:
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
    from ironpickle._messages.pickler import (
        DEFAULT_PROTOCOL,
        CloudPickler,
        Pickler,
        dump,
        dumps,
        wrap,
    )
    from ironpickle._messages.unpickler import load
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

# A worker may only ever load plain values, so each of these is imported on its first use.
_NAMES_BY_MODULE = {
    "_native": "types",
    "_carried.choices": """
        carry list_registry_pickle_by_value register_pickle_by_value unregister_pickle_by_value""",
    "_compiled.compiler": "compile_plugin",
    "_compiled.magic": "load_ipython_extension",
    "_files.archive": "Archive CodeInfo TensorInfo TypeInfo restore open",
    "_files.explanation": "Explanation explain",
    "_files.parameters": "Unmatched load_parameters read_parameters save_parameters",
    "_files.parts": "PartInfo",
    "_files.saving": "save",
    "_fingerprint.entry": "fingerprint",
    "_kinds.registered": "register",
    "_messages.pickler": "DEFAULT_PROTOCOL Pickler dump dumps wrap CloudPickler",
    "_messages.unpickler": "load",
    "_objects.classes": "load_plugin",
    "_objects.layer": "Layer",
    "_objects.references": "Reference",
    "_objects.training": "paddle_layer torch_module",
    "_workers.connection": "Decoder Encoder",
    "_workers.install": "install uninstall",
    "_workers.reload": "reload",
    "_workers.sharing": "Shared share",
}
_HOMES = {name: home for home, names in _NAMES_BY_MODULE.items() for name in names.split()}
# It imports every module that adds a reducer, a rebuilder or an upcall for the user's own values.
_REST = "ironpickle._rebuild"


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def _import_name(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _importlib.import_module(_REST)
    home = _importlib.import_module(f"ironpickle.{_HOMES[name]}")
    return globals().setdefault(name, getattr(home, name))


if not _typing.TYPE_CHECKING:  # A type checker would take any name for one of ours.
    __getattr__ = _import_name
_native.upcalls.import_rest = lambda: _importlib.import_module(_REST)
_sys.meta_path.append(_moved_modules.Finder())
_os.register_at_fork(before=_forks.before_fork)
