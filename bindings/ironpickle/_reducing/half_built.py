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

from ironpickle._reducing import steps
from ironpickle._reducing.steps import Step

_FILLERS = "__setitem__", "append", "extend"


def reducer_for(cls: Any, is_default: bool, protocol: int) -> Callable[[Any], Any] | None:
    """`is_default` says that the class leaves its pickling to `object`."""
    forwards = hasattr(cls, "__getattr__") or _is_python(cls, "__getattribute__")
    guards_slots = _is_python(cls, "__setattr__") and hasattr(cls, "__slots__")
    guards_items = (
        is_default and issubclass(cls, dict | list) and any(_is_python(cls, it) for it in _FILLERS)
    )
    if not (forwards or guards_items or (is_default and guards_slots)):
        return None
    if hasattr(cls, "__setstate__"):
        return None
    return functools.partial(_reduce, protocol, guards_items)


def _is_python(cls: type, method: str) -> bool:
    return type(getattr(cls, method, None)) is types.FunctionType


def _reduce(protocol: int, guards_items: bool, obj: Any) -> Any:
    reduced = obj.__reduce_ex__(protocol)
    if not isinstance(reduced, tuple) or not 3 <= len(reduced) <= 5 or reduced[2] is None:
        return reduced
    make, args, state, items, pairs = (*reduced, None, None)[:5]
    attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if not isinstance(attributes, dict | None) or not isinstance(slots, dict | None):
        return reduced

    filling = []
    if guards_items and items is not None:
        filling, items = [Step(list.extend, obj, list.copy(obj))], None
    if guards_items and pairs is not None:
        filling, pairs = [Step(dict.update, obj, dict(dict.items(obj)))], None
    filling += steps.assign(obj, attributes or {}, {})
    filling += [Step(object.__setattr__, obj, name, one) for name, one in (slots or {}).items()]
    return steps.followed_by(obj, (make, args, None, items, pairs), filling)
