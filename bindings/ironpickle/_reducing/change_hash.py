"""Quick 64-bit digests of values and classes, which tell this process whether they have changed.

A digest depends on contents and not on addresses. A function counts with its code, its closure and
the globals that it reads. A class that is met on the way counts by its identity alone: its own
definition has a digest of its own. `change_hash.cpp` reads the common types, and asks here about
the rest.
"""

import contextlib
import dataclasses
import enum
import io
import logging
import os
import pathlib
import re
import types
from collections.abc import Callable, Iterator
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._carried import extensions
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session, Weight

# For each of these classes, a simpler value that stands for an instance.
stand_ins: dict[type, Callable[[Any], object]] = {
    _native.Storage: memoryview,
    Weight: lambda weight: weight.array,
    types.FunctionType: lambda function: function,
}


# A receiver has only one of each of these, however often they are sent, or cannot tell two apart.
values: list[type] = [
    *(type, enum.Enum, logging.Logger, re.Pattern),
    *(types.BuiltinFunctionType, types.GenericAlias, types.UnionType, types.EllipsisType),
    *(complex, range, pathlib.PurePath, type(dataclasses.MISSING)),
]


def of(value: object, met: list[Any] | None = None, definitions: tuple[type, ...] = ()) -> int:
    """The classes in `definitions` count too, with their bases and attributes.

    `met` gets the classes and functions that go by value, and all else but modules and constants.
    A value without end counts as changed.
    """
    return _or_random(_native.change_hash(value, definitions, _Describer, met))


def of_small(value: object) -> int:
    """Its cost is bounded: a value that needs many reducers counts as changed."""
    digest = None
    with contextlib.suppress(_TooLargeError):
        digest = _native.change_hash(value, (), _BriefDescriber, None)
    return _or_random(digest)


def _or_random(digest: int | None) -> int:
    return int.from_bytes(os.urandom(8)) if digest is None else digest


def has_identity(met: object) -> bool:
    """Whether it matters to a program that it has this very object, and not a copy."""
    cls = type(met)
    return not (
        issubclass(cls, (*values, if_imported.dtype, if_imported.ufunc, if_imported.generic))
        or cls.__module__ in ("typing", "annotationlib")
    )


class _Describer:
    _session: Session | None = None

    def __init__(self, met: list[Any] | None) -> None:
        self._met = met

    def describe(self, obj: Any) -> object:
        """A simpler value that stands for the object. A function itself means: look inside."""
        cls = type(obj)
        if issubclass(cls, type | types.FunctionType | types.ModuleType):
            return self._describe_definition(obj)
        if cls is if_imported.ndarray and not obj.dtype.hasobject:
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
        if is_module and extensions.is_compiled(obj):
            return obj.__file__
        if is_module:
            return {name: one for name, one in vars(obj).items() if name != "__builtins__"}
        if type(obj) is types.FunctionType:
            return stand_ins[types.FunctionType](obj)
        if _native.is_compiled(obj):
            return obj.__name__
        if self._met is not None:
            self._met.append(obj)
        return stock.id_of(obj)

    def _reduction_of(self, obj: Any) -> object:
        if _native.is_native(obj) or issubclass(type(obj), if_imported.ndarray):
            return obj.__reduce_ex__(4)
        if self._session is None:
            self._session = Session(io.BytesIO())
            self._session.destination = Destination(protocol=4)
            self._session.is_for_digest = True
        reduced = self._session.reduction_of(obj)
        if isinstance(reduced, str):
            return reduced
        iterated = (list(part) if isinstance(part, Iterator) else part for part in reduced[3:])
        return *reduced[:3], *iterated


class _BriefDescriber(_Describer):
    _left = 64

    def describe(self, obj: Any) -> object:
        self._left -= 1
        if self._left < 0:
            raise _TooLargeError
        return super().describe(obj)


class _TooLargeError(Exception):
    pass
