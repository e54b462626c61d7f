"""Objects whose own methods pickle would call before they have their attributes.

It asks a blank object for `__setstate__`, which a `__getattr__` may forward to an attribute that is
not there yet. It also calls `__setattr__` for slots, and `__setitem__` or `append` for items. These
objects are filled through the methods of `object`, `dict` and `list` instead, which any unpickler
has.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

from ironpickle._base import versions
from ironpickle._reducing import steps
from ironpickle._reducing.steps import Step

_FILLED = dict, list
_FILLERS = "__setitem__", "append", "extend"


def reducer_for(cls: Any, is_default: bool, protocol: int) -> Callable[[Any], Any] | None:
    """`is_default` says that the class leaves its pickling to `object`."""
    forwards = hasattr(cls, "__getattr__") or _is_python(cls, "__getattribute__")
    guards_slots = _is_python(cls, "__setattr__") and hasattr(cls, "__slots__")
    guards_items = (
        is_default and issubclass(cls, _FILLED) and any(_is_python(cls, it) for it in _FILLERS)
    )
    if not (forwards or guards_items or (is_default and guards_slots)):
        return None
    if hasattr(cls, "__setstate__"):
        return None
    return functools.partial(_reduce, protocol, is_default, guards_items)


def _is_python(cls: type, method: str) -> bool:
    return type(getattr(cls, method, None)) is types.FunctionType


def _reduce(protocol: int, is_default: bool, guards_items: bool, obj: Any) -> Any:
    cls, reduced = type(obj), obj.__reduce_ex__(protocol)
    if not isinstance(reduced, tuple) or not 3 <= len(reduced) <= 5 or reduced[2] is None:
        return reduced
    make, args, state, items, pairs, _ = steps.padded(reduced)
    attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if not isinstance(attributes, dict | None) or not isinstance(slots, dict | None):
        return reduced
    if not any(one is cls for one in (make, *args[:1])):
        return reduced  # A proxy may stand for an object of another class.

    filling = []
    # A filler that needs no attribute still runs, since it may link each item to its holder.
    if guards_items and not _read_by_fillers(cls).isdisjoint([*(attributes or ()), *(slots or ())]):
        if items is not None:
            filling, items = [Step(list.extend, obj, list.copy(obj))], None
        if pairs is not None:
            filling, pairs = [Step(dict.update, obj, dict(dict.items(obj)))], None
    if is_default:
        filling += steps.assign(obj, attributes or {}, steps.slots_of(obj, cls.__mro__))
    else:
        filling += steps.assign_state(obj, state)
    return steps.followed_by(obj, (make, args, None, items, pairs), filling)


def _read_by_fillers(cls: type) -> set[str]:
    """The attributes that they, and the methods that they call, look up."""
    names = list(_FILLERS)
    for name in names:
        method = getattr(cls, name, None)
        function = method.fget if type(method) is property else method
        if type(function) is types.FunctionType:
            names += _looked_up_in(function.__code__).difference(names)
    return set(names)


@functools.lru_cache(256)
def _looked_up_in(code: types.CodeType) -> frozenset[str]:
    return frozenset(one.value for one in versions.instructions(code) if one.name == "LOAD_ATTR")
