"""How native objects answer `copy`, and any pickler but ours, and how they are rebuilt.

Such a pickler keeps no native graph for us. So each object goes as a node of its own, whose
pointers and storages are Python objects, and the pickler's memo keeps sharing and cycles.
`storages.py` has the tensors' memory. `python_half` and `attach` also serve our own pickler.
"""

import copy
from typing import Any, SupportsIndex, TypeVar

from ironpickle import _native
from ironpickle._base.errors import CorruptError, SaveError
from ironpickle._base.stored_names import stored_as
from ironpickle._objects.storages import part_of
from ironpickle._objects.storages import storage as storage  # Stored data may look for it here.

T = TypeVar("T")


def reduce_ex(self: object, protocol: SupportsIndex) -> Any:
    return self.__reduce__()


def reduce(self: object) -> Any:
    """Allocates first and fills afterwards, so that the pickler's memo can close cycles.

    The state goes to a function of ours, because a subclass may have a `__setstate__` of its own.
    """
    require_native(self)
    node = _native.export_node(self, part_of)
    half = python_half(self)
    real = _native.real_class(self)
    derived = () if real is type(self) else (real,)
    if _native.has_blank(real):
        return allocate, (type(self), *derived), (node, *half), None, None, fill
    return construct, (type(self), node, *derived), (None, *half), None, None, fill


def python_half(obj: object) -> tuple[object, ...]:
    """The object's Python state, if it has any."""
    return (obj.__getstate__(),) if _native.has_python_half(obj) else ()


def has_own_reducer(cls: Any) -> bool:
    return cls.__reduce_ex__ is not reduce_ex or cls.__reduce__ is not reduce


def require_native(obj: object) -> None:
    if not _native.owns_native(obj):
        raise SaveError(
            f"cannot save this {type(obj).__name__}: its __init__ has not run, it only refers to a "
            "C++ object, or its class lacks IRONPICKLE_TYPE or .def(ip::pickling()). Give every "
            "class both, and return objects as std::shared_ptr."
        )


def shallow_copy(self: T) -> T:
    return _reconstruct(self, None)


def deep_copy(self: T, memo: dict[int, Any]) -> T:
    return _reconstruct(self, memo)


def _reconstruct(original: T, memo: dict[int, Any] | None) -> T:
    """`copy` cannot do this itself: it does not know a reducer's sixth item, the state setter."""

    def copied(value: Any) -> Any:
        return value if memo is None else copy.deepcopy(value, memo)

    reduced: Any = original.__reduce_ex__(4)
    if isinstance(reduced, str):
        return original
    make, args, state, items, pairs, set_state = (reduced + (None,) * 4)[:6]
    result: Any = make(*copied(args))
    if memo is not None:
        memo[id(original)] = result
    if state is not None:
        (set_state or type(result).__setstate__)(result, copied(state))
    for item in items or ():
        result.append(copied(item))
    for key, value in pairs or ():
        result[copied(key)] = copied(value)
    return result  # type: ignore[no-any-return]


@stored_as("attach")
def attach(obj: object, state: tuple[object, ...]) -> None:
    """Under our own pickler. `state` has the objects that had to load first, and then the Python
    half if there is one."""
    if len(state) == 2:
        _set_python_half(obj, state[1])


@stored_as("allocate")
def allocate(cls: type, real: type | None = None) -> Any:
    """`real` is the class of the C++ object, if `cls` is only a bound base of that."""
    return _native.allocate(cls, real or cls)


@stored_as("construct")
def construct(cls: type, node: object, real: type | None = None) -> Any:
    return _native.construct_node(cls, node, real or cls)


@stored_as("fill")
def fill(obj: object, state: Any) -> None:
    """`state` has the native fields, and then the Python half if there is one."""
    if not isinstance(state, tuple) or len(state) not in (1, 2):
        raise CorruptError("this is not the state of a native object.")
    if state[0] is not None:
        _native.fill_node(obj, state[0])
    if len(state) == 2:
        _set_python_half(obj, state[1])


def _set_python_half(obj: Any, state: object) -> None:
    if not _native.owns_native(obj):
        raise CorruptError(f"the state of a native object was given to a {type(obj).__name__}.")
    _native.keep_python_half(obj)
    if state is not None:
        obj.__setstate__(state)
