"""Digests of values. fingerprint.hpp reads the common ones, and asks here about the rest."""

import io
import os
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy

from ironpickle import _cloudpickle, _native
from ironpickle._kinds.native import Weight

if TYPE_CHECKING:
    from ironpickle._session import Session


class Reader:
    """Reads one value. With `enters_classes`, a class that goes by value counts with all that is in
    it, and otherwise by its identity alone."""

    _session: "Session | None" = None

    def __init__(self, enters_classes: bool = False) -> None:
        self._enters_classes = enters_classes

    def digest(self, value: object, met: list[object] | None = None) -> int:
        """`met` gets the classes that it enters, and all else but functions and constants."""
        try:
            return _native.fingerprint(value, self._describe, self._enters_classes, met)
        except RecursionError:
            return int.from_bytes(os.urandom(8))  # It counts as changed.

    def _describe(self, obj: Any) -> object:
        """A simpler value that stands for the object. A definition itself means: look inside."""
        cls = type(obj)
        if issubclass(cls, type | types.FunctionType | types.ModuleType):
            return self._describe_definition(obj)
        if cls is numpy.ndarray and not obj.dtype.hasobject:
            values = numpy.ascontiguousarray(obj).reshape(-1).view("uint8")
            return str(obj.dtype), obj.shape, values.data
        if cls is _native.Storage:
            return memoryview(obj)
        try:
            return self._reduction_of(obj)
        except Exception:  # The pickler will refuse it, or only its host can tell what is in it.
            return os.urandom(8)

    def _describe_definition(self, obj: Any) -> object:
        is_module = issubclass(type(obj), types.ModuleType)
        if _cloudpickle.goes_by_reference(obj):
            return obj.__name__ if is_module else f"{obj.__module__}:{obj.__qualname__}"
        if is_module:
            return {name: one for name, one in vars(obj).items() if name != "__builtins__"}
        if type(obj) is types.FunctionType:
            return obj
        if _native.is_compiled(obj):
            return obj.__name__
        return obj if self._enters_classes else _cloudpickle.id_of(obj)

    def _reduction_of(self, obj: Any) -> object:
        if type(obj) is Weight:
            return obj.array
        if _native.is_native(obj) or issubclass(type(obj), numpy.ndarray):
            return obj.__reduce_ex__(4)
        from ironpickle._session import Session
        from ironpickle._sharing import Shared, identity_of

        if type(obj) is Shared:
            return identity_of(obj)
        if self._session is None:
            self._session = Session(io.BytesIO())
            self._session.protocol = 4
        reduced = self._session.reduction_of(obj)
        if isinstance(reduced, str):
            return reduced
        iterated = (list(part) if isinstance(part, Iterator) else part for part in reduced[3:])
        return *reduced[:3], *iterated
