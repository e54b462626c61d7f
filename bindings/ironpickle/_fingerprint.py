"""Digests of values. fingerprint.hpp reads the common ones, and asks here about the rest."""

import functools
import io
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy

from ironpickle import _cloudpickle, _native


def of(value: object) -> int:
    """A class inside the value counts by its identity alone."""
    return _digest(value, False)


def with_classes(value: object) -> int:
    """A class that goes by value counts with all that is in it."""
    return _digest(value, True)


def _digest(value: object, enters_classes: bool) -> int:
    try:
        return _native.fingerprint(value, _DESCRIBERS[enters_classes], enters_classes)
    except RecursionError:
        return random.SystemRandom().getrandbits(64)  # It counts as changed.


def _describe(enters_classes: bool, obj: Any) -> object:
    """A simpler value that stands for the object. For a definition, itself means: look inside."""
    cls = type(obj)
    if issubclass(cls, type | types.FunctionType | types.ModuleType):
        is_module = issubclass(cls, types.ModuleType)
        if _cloudpickle.goes_by_reference(obj):
            return obj.__name__ if is_module else f"{obj.__module__}:{obj.__qualname__}"
        if is_module:
            return {name: one for name, one in vars(obj).items() if name != "__builtins__"}
        if cls is types.FunctionType:
            return obj
        if _native.is_compiled(obj):
            return obj.__name__
        return obj if enters_classes else _cloudpickle.id_of(obj)
    if cls is numpy.ndarray and not obj.dtype.hasobject:
        values = numpy.ascontiguousarray(obj).reshape(-1).view("uint8")
        return str(obj.dtype), obj.shape, values.data
    if cls is _native.Storage:
        return memoryview(obj)
    try:
        return _reduction_of(obj)
    except Exception:  # The pickler will refuse it, or its host knows how to send it.
        return id(obj)


def _reduction_of(obj: Any) -> object:
    from ironpickle._kinds.native import Weight
    from ironpickle._session import Session

    if type(obj) is Weight:
        return obj.array
    if _native.is_native(obj):
        return obj.__reduce_ex__(4)
    if isinstance(obj, numpy.ndarray):
        return obj.__reduce_ex__(4)
    session = Session(io.BytesIO())
    session.protocol = 4
    reduced = session.reduction_of(obj)
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


_DESCRIBERS = [functools.partial(_describe, False), functools.partial(_describe, True)]
