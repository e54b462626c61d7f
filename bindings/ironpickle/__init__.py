"""cloudpickle for C++: native classes, their Python subclasses and their code, in any process."""

from ironpickle._archive import Archive, restore
from ironpickle._archive import open as open
from ironpickle._compiler import compile_plugin
from ironpickle._connection import Decoder, Encoder
from ironpickle._dispatch import register
from ironpickle._errors import (
    CorruptError,
    Error,
    IncompatibleError,
    LoadError,
    SaveError,
    SchemaError,
    TrustError,
)
from ironpickle._extensions import (
    list_registry_pickle_by_value,
    register_pickle_by_value,
    unregister_pickle_by_value,
)
from ironpickle._install import install, uninstall
from ironpickle._layer import Layer
from ironpickle._magic import load_ipython_extension as load_ipython_extension
from ironpickle._namespaces import load_plugin
from ironpickle._native import types
from ironpickle._parameters import load_parameters, read_parameters, save_parameters
from ironpickle._pickler import DEFAULT_PROTOCOL, Pickler, dump, dumps, wrap
from ironpickle._saving import save
from ironpickle._sharing import share
from ironpickle._unpickler import load, loads

__version__ = "0.1.0"
CloudPickler = Pickler

# `open` is left out, so that `import *` cannot hide the built-in one.
__all__ = [
    "DEFAULT_PROTOCOL",
    "Archive",
    "CloudPickler",
    "CorruptError",
    "Decoder",
    "Encoder",
    "Error",
    "IncompatibleError",
    "Layer",
    "LoadError",
    "Pickler",
    "SaveError",
    "SchemaError",
    "TrustError",
    "compile_plugin",
    "dump",
    "dumps",
    "install",
    "list_registry_pickle_by_value",
    "load",
    "load_parameters",
    "load_plugin",
    "loads",
    "read_parameters",
    "register",
    "register_pickle_by_value",
    "restore",
    "save",
    "save_parameters",
    "share",
    "types",
    "uninstall",
    "unregister_pickle_by_value",
    "wrap",
]
