"""How a pickle refers to a module that travels, or to a class or a function of one."""

import operator
import sys
import types
from typing import Any

from ironpickle._base.envelope import Call
from ironpickle._base.errors import OptionalStep
from ironpickle._base.rebuilders import make, then
from ironpickle._carried import choices, extensions, finder, libraries
from ironpickle._carried.cargo import Cargo
from ironpickle._carried.imports import prefixes_of


def by_name(obj: Any, cargo: Cargo) -> Any:
    """For a module, a class or a function that goes by its name. If its module travels, this
    returns the reduction to use. Otherwise None."""
    is_module = issubclass(type(obj), types.ModuleType)
    home = obj.__name__ if is_module else getattr(obj, "__module__", None)
    if type(home) is not str:
        return None
    if choices.is_settled(home):
        cargo.add_import(home)
        return None
    path = "" if is_module else _path_of(obj)
    is_listed = _is_at(sys.modules.get(home), path, obj)
    if not (is_listed and home.partition(".")[0] in sys.modules) and (
        reduced := unlisted(obj, cargo)
    ):
        return reduced
    if not is_listed:
        return None
    cargo.add_import(home)
    return cargo.after_operators((finder.find, (home, path))) if cargo.carry(home) else None


def unlisted(obj: Any, cargo: Cargo) -> Any:
    """For a compiled module that `sys.modules` lacks, or for a part of one. Otherwise None."""
    is_module = issubclass(type(obj), types.ModuleType)
    home = obj.__name__ if is_module else obj.__module__
    if is_module and extensions.is_compiled(obj):
        return None if sys.modules.get(home) is obj else _reduce_unlisted(obj, cargo)
    for name in prefixes_of(home) if type(home) is str and home != "__main__" else ():
        if name in sys.modules and not extensions.is_compiled(sys.modules[name]):
            continue
        path = f"{home[len(name) :]}.{'' if is_module else _path_of(obj)}".strip(".")
        for module in extensions.modules_named(name):
            if path and _is_at(module, path, obj):
                return operator.attrgetter(path), (module,)
    return None


def _reduce_unlisted(module: types.ModuleType, cargo: Cargo) -> Any:
    if not libraries.is_users_path(str(module.__file__)):
        return None
    reduced = _by_digest(extensions.of_module(module), cargo).__reduce__()
    # Paddle puts Python functions for its operators in a module that it has built.
    added = {k: one for k, one in vars(module).items() if type(one) is types.FunctionType}
    reduced = cargo.after_operators(reduced)
    return then(reduced, "attributes", added) if added else reduced


def in_freed_module(function: Any, cargo: Cargo) -> Any:
    """nanobind's functions outlive their module. Its library can make it again.

    Such a function crashes if it is asked for its `__qualname__`.
    """
    name = str(function.__module__)
    paths = libraries.defining(f"PyInit_{name.rpartition('.')[2]}")
    if len(paths) != 1 or name in sys.modules:
        return None
    return getattr, (_by_digest(extensions.of_file(name, paths[0]), cargo), function.__name__)


def home_of(cls: type, cargo: Cargo) -> Call:
    """The import of the module that has this compiled class."""
    if cls.__module__ not in sys.modules and (reduced := unlisted(cls, cargo)):
        return _by_digest(extensions.of_module(reduced[1][0]), cargo)
    cargo.add_import(cls.__module__)
    cargo.carry(cls.__module__)
    return Call(finder.find, cls.__module__)


def _by_digest(extension: extensions.Extension, cargo: Cargo) -> Call:
    """It loads as that build's module, whatever the receiver has under its name."""
    cargo.add(extension, is_offered=False)
    return Call(make, "extension.module", extension.name, extension.digest)


def _path_of(definition: Any) -> str:
    """A pybind11 function's qualified name is that of a hidden record."""
    is_builtin = isinstance(definition, types.BuiltinFunctionType)
    return str(getattr(definition, "__name__" if is_builtin else "__qualname__", "?"))


def _is_at(module: object, path: str, obj: object) -> bool:
    with OptionalStep():
        return (operator.attrgetter(path)(module) if path else module) is obj
    return False
