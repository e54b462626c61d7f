"""The classes of the standard library and of NumPy whose objects are plain data.

Each is stored as a name and some items, which are plain in turn. C++ reads it as its first item. A
file that nobody has trusted chooses the items, so a joiner runs nothing that they name, and its
cost follows their size. An object that has more to it than its items is left to the pickler.
"""

import collections
import datetime
import importlib
import pathlib
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from ironpickle._files import generators


class Typed(NamedTuple):
    name: str
    # It gives the items, or None.
    split: Callable[[Any], tuple[Any, ...] | None]
    join: Callable[..., Any]


def _with_attributes(obj: Any, attributes: dict[str, Any]) -> Any:
    vars(obj).update(attributes)
    return obj


def _path(name: str, cls: Callable[[str], object]) -> Typed:
    return Typed(name, lambda it: (str(it),), cls)


def _split_moment(moment: datetime.datetime) -> tuple[Any, ...] | None:
    zone = moment.tzinfo
    # A zone that has rules, or a name, is more than its offset.
    is_offset = type(zone) is datetime.timezone and len(zone.__reduce__()[1]) == 1
    return (moment.isoformat(), moment.fold) if zone is None or is_offset else None


_DTYPES = {dtype.name: dtype for dtype in map(numpy.dtype, "?bBhHiIlLefdFD")}


def _split_dtype(dtype: numpy.dtype[Any]) -> tuple[Any, ...] | None:
    return (dtype.name,) if _DTYPES[dtype.name] is dtype else None


def _split_scalar(scalar: numpy.generic) -> tuple[Any, ...]:
    return scalar.item(), scalar.dtype.name, scalar.tobytes()


_DTYPE = Typed("numpy_dtype", _split_dtype, _DTYPES.__getitem__)
_SCALAR = Typed(
    "numpy_scalar",
    _split_scalar,
    lambda _value, dtype, data: numpy.frombuffer(data, _DTYPES[dtype])[0],
)
_BY_CLASS: dict[type, Typed] = {
    tuple: Typed("tuple", lambda it: (list(it),), tuple),
    set: Typed("set", lambda it: (list(it),), set),
    frozenset: Typed("frozenset", lambda it: (list(it),), frozenset),
    bytearray: Typed("bytearray", lambda it: (bytes(it),), lambda it: bytearray(memoryview(it))),
    complex: Typed("complex", lambda it: ([it.real, it.imag],), lambda parts: complex(*parts)),
    int: Typed("integer", lambda it: (hex(it),), lambda digits: int(digits, 16)),
    collections.Counter: Typed("counter", lambda it: (dict(it),), collections.Counter),
    collections.OrderedDict: Typed(
        "ordered_dict",
        lambda it: (dict(it.items()), vars(it)),
        lambda items, attributes: _with_attributes(collections.OrderedDict(items), attributes),
    ),
    collections.deque: Typed("deque", lambda it: (list(it), it.maxlen), collections.deque),
    types.SimpleNamespace: Typed(
        "simple_namespace",
        lambda it: (vars(it),),
        lambda attributes: _with_attributes(types.SimpleNamespace(), attributes),
    ),
    pathlib.PosixPath: _path("path", pathlib.PosixPath),
    pathlib.PurePosixPath: _path("posix_path", pathlib.PurePosixPath),
    pathlib.PureWindowsPath: _path("windows_path", pathlib.PureWindowsPath),
    datetime.date: Typed("date", lambda it: (it.isoformat(),), datetime.date.fromisoformat),
    datetime.datetime: Typed(
        "datetime",
        _split_moment,
        lambda text, fold: datetime.datetime.fromisoformat(text).replace(fold=fold),
    ),
    datetime.timedelta: Typed(
        "timedelta",
        lambda it: ([it.days, it.seconds, it.microseconds],),
        lambda parts: datetime.timedelta(*parts),
    ),
    **{type(dtype): _DTYPE for dtype in _DTYPES.values()},
    **{dtype.type: _SCALAR for dtype in _DTYPES.values()},
}

# The classes of modules that most programs never import, by those modules' public names.
_BIT_GENERATOR = Typed("numpy_bit_generator", generators.split_bits, generators.join_bits)
_BY_MODULE: dict[str, dict[str, Typed]] = {
    "argparse": {
        "Namespace": Typed(
            "namespace",
            lambda it: (vars(it),),
            lambda given: _with_attributes(importlib.import_module("argparse").Namespace(), given),
        )
    },
    "random": {"Random": Typed("random", generators.split_pythons, generators.join_pythons)},
    "numpy.random": {
        "SeedSequence": Typed("numpy_seeds", generators.split_seeds, generators.join_seeds),
        "Generator": Typed("numpy_generator", generators.split_new, generators.join_new),
        "RandomState": Typed("numpy_random_state", generators.split_old, generators.join_old),
        **dict.fromkeys(generators.BIT_GENERATORS, _BIT_GENERATOR),
    },
}

_TABLES: list[dict[Any, Typed]] = [_BY_CLASS, *_BY_MODULE.values()]
JOINERS = {typed.name: typed.join for table in _TABLES for typed in table.values()}
# Those whose first item holds all that they do, and so names their tensors.
HOLDERS = "deque", "namespace", "simple_namespace"


def of(cls: type) -> Typed | None:
    if cls in _BY_CLASS:
        return _BY_CLASS[cls]
    for module, table in _BY_MODULE.items():
        if cls.__name__ in table and getattr(sys.modules.get(module), cls.__name__, None) is cls:
            return table[cls.__name__]
    return None
