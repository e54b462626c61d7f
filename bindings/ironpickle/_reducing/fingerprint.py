"""Digests of values and of class definitions, which tell whether they have changed.

A digest depends on contents and not on addresses. A function counts with its code, its closure and
the globals that it reads. A class that is met on the way counts by its identity alone: its own
definition has a digest of its own. `fingerprint.cpp` reads the common types, and asks here about
the rest.
"""

import io
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session, Weight

# For each of these classes, a simpler value that stands for an instance.
stand_ins: dict[type, Callable[[Any], object]] = {
    _native.Storage: memoryview,
    Weight: lambda weight: weight.array,
}


def of(value: object, met: list[Any] | None = None, as_definition: bool = False) -> int:
    """With `as_definition`, the value is a class, and counts with its bases and attributes.

    `met` gets the classes that go by value, and all else but functions, modules and constants.
    """
    try:
        return _native.fingerprint(value, _Describer, as_definition, met)
    except RecursionError:
        return int.from_bytes(os.urandom(8))  # It counts as changed.


class _Describer:
    _session: Session | None = None

    def __init__(self, met: list[Any] | None) -> None:
        self._met = met

    def describe(self, obj: Any) -> object:
        """A simpler value that stands for the object. A function itself means: look inside."""
        cls = type(obj)
        if issubclass(cls, type | types.FunctionType | types.ModuleType):
            return self._describe_definition(obj)
        if cls is numpy.ndarray and not obj.dtype.hasobject:
            values = numpy.ascontiguousarray(obj).reshape(-1).view("uint8")
            return str(obj.dtype), obj.shape, values.data
        try:
            return stand_ins[cls](obj) if cls in stand_ins else self._reduction_of(obj)
        except Exception:  # The pickler will refuse it, or only its host can tell what is in it.
            return os.urandom(8)

    def _describe_definition(self, obj: Any) -> object:
        is_module = issubclass(type(obj), types.ModuleType)
        if stock.goes_by_reference(obj):
            return obj.__name__ if is_module else f"{obj.__module__}:{obj.__qualname__}"
        if is_module:
            return {name: one for name, one in vars(obj).items() if name != "__builtins__"}
        if type(obj) is types.FunctionType:
            return obj
        if _native.is_compiled(obj):
            return obj.__name__
        if self._met is not None:
            self._met.append(obj)
        return stock.id_of(obj)

    def _reduction_of(self, obj: Any) -> object:
        if _native.is_native(obj) or issubclass(type(obj), numpy.ndarray):
            return obj.__reduce_ex__(4)
        if self._session is None:
            self._session = Session(io.BytesIO())
            self._session.destination = Destination(protocol=4)
        reduced = self._session.reduction_of(obj)
        if isinstance(reduced, str):
            return reduced
        iterated = (list(part) if isinstance(part, Iterator) else part for part in reduced[3:])
        return *reduced[:3], *iterated
