"""Gives each object its outline.

Most get that of their reduction. Code has its own, since `dumps` sends the user's modules by name,
and so has the data in `data.py`.
"""

import contextvars
import dataclasses
import enum
import pickle
import sys
import threading
import types
import typing
import weakref
from collections.abc import Callable
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import origins
from ironpickle._carried.imports import is_among
from ironpickle._fingerprint import bytecode, classes, compiled, data, functions, reductions
from ironpickle._fingerprint.outline import Outline, unordered, value
from ironpickle._fingerprint.passes import Pass
from ironpickle._objects import reduction
from ironpickle._reducing import change_hash
from ironpickle._reducing.session import Weight
from ironpickle._workers.sharing import Shared

Outliner = Callable[[Any, Pass], Outline]

_IMMUTABLE = tuple, frozenset, str, bytes, int, float, complex, enum.Enum
# The modules and packages whose classes are values, however their reductions are made up.
_OF_VALUES = (
    *("annotationlib", "datetime", "decimal", "fractions", "ipaddress", "pathlib", "re", "typing"),
    *("uuid", "zoneinfo", "numpy.dtypes", "pyarrow.lib"),
)
_PANDAS_VALUES = (
    *("BaseOffset", "ExtensionDtype", "Index", "Interval", "Period", "Timedelta", "Timestamp"),
)
_VALUES = range, slice, types.GenericAlias, types.UnionType, numpy.dtype


class Outliners:
    def __init__(self, session: Pass) -> None:
        self._session = session
        self._chosen: dict[int, Outliner] = {}

    def outline_of(self, obj: Any) -> Outline:
        cls = type(obj)
        if cls is tuple:
            return Outline(b"tuple", obj, False)
        if cls is Outline:
            return obj  # type: ignore[no-any-return]
        if cls is dict:
            own = obj.copy()  # Another thread may be adding to it.
            return Outline(b"dict", [*own, *own.values()])
        if cls is list:
            return Outline(b"list", obj.copy())
        chosen = self._chosen.get(id(cls)) or self._chosen.setdefault(id(cls), _choose(obj))
        return chosen(obj, self._session)


def _choose(obj: Any) -> Outliner:
    cls = type(obj)
    if issubclass(cls, type):
        return classes.outline_of
    if type(cls) is type and cls in _EXACT:
        return _EXACT[cls]
    if type(cls) is type and cls in change_hash.stand_ins:
        return _by_stand_in
    if issubclass(cls, types.ModuleType):
        return _of_module
    if _native.is_native(obj) and not reduction.has_own_reducer(cls):
        return _of_native
    for base in cls.__mro__:
        if named := _NAMED.get((str(base.__module__).partition(".")[0], base.__name__)):
            return named
    for base, outliner in _INHERITED:
        if issubclass(cls, base):
            return outliner
    if issubclass(cls, numpy.ndarray) and cls.__reduce__ is numpy.ndarray.__reduce__:
        return data.of_array_subclass
    is_value = issubclass(cls, _VALUES) or is_among(str(cls.__module__), _OF_VALUES)
    if is_value and origins.is_installed(cls.__module__):
        return reductions.of_librarys_value
    is_frozen = dataclasses.is_dataclass(cls) and vars(cls).get("__dataclass_params__")
    if (is_frozen and is_frozen.frozen and is_frozen.eq) or (
        issubclass(cls, _IMMUTABLE) and not cls.__dictoffset__
    ):
        return reductions.of_frozen
    return reductions.by_reduction


def _by_stand_in(obj: Any, session: Pass) -> Outline:
    return value(b"stand-in", change_hash.stand_ins[type(obj)](obj))


def _of_function(function: types.FunctionType, session: Pass) -> Outline:
    stand_in = change_hash.stand_ins[types.FunctionType](function)
    if stand_in is not function:
        return value(b"stand-in", stand_in)
    return functions.outline_of_function(function, session)


def _of_module(module: Any, session: Pass) -> Outline:
    """A lazy one, which `sys.modules` lacks, may have a reducer."""
    is_odd = type(module) is not types.ModuleType and session.is_imported(type(module).__module__)
    if is_odd and sys.modules.get(module.__name__) is not module:
        return reductions.by_reduction(module, session)
    return functions.outline_of_module(module, session)


def _of_builtin(function: Any, session: Pass) -> Outline:
    if isinstance(function.__self__, types.ModuleType):
        return value(b"builtin", function.__name__, function.__self__)
    return reductions.by_reduction(function, session)._replace(has_identity=False)


def _of_cell(cell: types.CellType, session: Pass) -> Outline:
    try:
        return Outline(b"cell", [cell.cell_contents])
    except ValueError:
        return Outline(b"cell")


def _of_native(obj: Any, session: Pass) -> Outline:
    reduction.require_native(obj)
    [state] = reduction.python_half(obj) or [None]
    return Outline(b"native", [type(obj), *_native.outline_of(obj, unordered), state])


_EXACT: dict[type, Outliner] = {
    str: data.of_text,
    **dict.fromkeys([bytes, bytearray], data.of_bytes),
    **dict.fromkeys([memoryview, pickle.PickleBuffer], data.of_buffer),
    **dict.fromkeys([set, frozenset], data.of_set),
    **dict.fromkeys([numpy.ndarray, numpy.memmap], data.of_array),
    Weight: lambda weight, session: data.of_array(weight.array, session),
    types.FunctionType: _of_function,
    types.BuiltinFunctionType: _of_builtin,
    types.CodeType: lambda code, session: bytecode.reading_of(code).outline,
    types.CellType: _of_cell,
    types.MethodType: lambda method, session: value(b"method", method.__func__, method.__self__),
    contextvars.ContextVar: data.of_variable,
    weakref.WeakSet: lambda members, session: Outline(b"weak set", list(members), True, False),
    Shared: lambda shared, session: Outline(b"shared", [shared.get()]),
}
if typing.ForwardRef not in change_hash.stand_ins:  # It keeps its value once it has been evaluated.
    _EXACT[typing.ForwardRef] = lambda reference, session: value(
        b"forward reference", reference.__forward_arg__, reference.__forward_module__
    )
_INHERITED: list[tuple[Any, Outliner]] = [
    (_native.Type, lambda native, session: compiled.of_type(native, session.modules)),
    (_native.Storage, data.of_buffer),
    (enum.Enum, lambda one, session: value(b"member", type(one), one._name_, one._value_)),
    (set | frozenset, data.of_set_subclass),
    (numpy.generic, data.of_scalar),
    (BaseException, data.of_error),
    (threading.local, data.of_local),
]
# By the package and the name of a class, which need not be imported.
_NAMED: dict[tuple[str, str], Outliner] = {
    ("numpy", "MaskedArray"): data.of_masked,
    ("numpy", "RandomState"): data.of_generator,
    ("pandas", "BaseBlockManager"): data.of_columns,
    ("pydantic", "Decorator"): data.of_fields,
    ("pydantic", "TypeAdapter"): data.of_fields,
    ("pydantic_core", "SchemaSerializer"): data.of_schema,
    ("pydantic_core", "SchemaValidator"): data.of_schema,
    ("random", "Random"): data.of_generator,
    ("torch", "RemovableHandle"): data.of_hook_handle,
    ("torch", "TypedStorage"): data.of_typed_storage,
    **{("pandas", name): reductions.of_librarys_value for name in _PANDAS_VALUES},
}
