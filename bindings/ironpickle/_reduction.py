"""How native objects answer `copy`, and any pickler but ours. `_rebuild` has the other end."""

import copy
import pickle
from typing import Any, SupportsIndex, TypeVar

from ironpickle import _native, _rebuild
from ironpickle._errors import SaveError

T = TypeVar("T")


def reduce_ex(self: object, protocol: SupportsIndex) -> Any:
    return self.__reduce__()


def reduce(self: object) -> Any:
    """Allocates first and fills afterwards, so that the pickler's memo can close cycles.

    The state goes to a function of ours, because a subclass may have a `__setstate__` of its own.
    """
    require_native(self)
    node = _native.export_node(self)
    half = python_half(self)
    if _native.has_blank(type(self)):
        return _rebuild.allocate, (type(self),), (node, *half), None, None, _rebuild.fill
    return _rebuild.construct, (type(self), node), (None, *half), None, None, _rebuild.fill


def python_half(obj: object) -> tuple[object, ...]:
    """The object's Python state, if it has any."""
    return (obj.__getstate__(),) if _native.has_python_half(obj) else ()


def reduce_storage(storage: _native.Storage, protocol: int) -> Any:
    return _rebuild.storage, (pickle.PickleBuffer(storage) if protocol >= 5 else bytes(storage),)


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
