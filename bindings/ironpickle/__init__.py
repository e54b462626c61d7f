"""cloudpickle for C++: native classes, their Python subclasses and their code, in any process."""

from ironpickle._compiler import compile_plugin
from ironpickle._errors import (
    CorruptError,
    Error,
    IncompatibleError,
    LoadError,
    SaveError,
    SchemaError,
    TrustError,
)
from ironpickle._extensions import register_pickle_by_value, unregister_pickle_by_value
from ironpickle._layer import Layer
from ironpickle._magic import load_ipython_extension as load_ipython_extension
from ironpickle._namespaces import load_plugin
from ironpickle._native import types
from ironpickle._pickler import dump, dumps
from ironpickle._unpickler import load, loads

__all__ = [
    "CorruptError",
    "Error",
    "IncompatibleError",
    "Layer",
    "LoadError",
    "SaveError",
    "SchemaError",
    "TrustError",
    "compile_plugin",
    "dump",
    "dumps",
    "load",
    "load_plugin",
    "loads",
    "register_pickle_by_value",
    "types",
    "unregister_pickle_by_value",
]
