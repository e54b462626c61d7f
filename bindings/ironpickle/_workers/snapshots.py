"""Tells a `Decoder` when loading a group of classes again would change nothing.

That is so if their methods and attributes can change only by an assignment from outside, and there
has been none. A class with a list in it, or with a method that assigns a global, has no snapshot.
"""

import gc
import sys
import types
from collections.abc import Iterable
from typing import Any

from ironpickle._base import stock
from ironpickle._definitions.updates import Update
from ironpickle._reducing import change_hash
from ironpickle._workers import ties

# Some objects, and all that they referred to: the arguments of `_native.still_refer_to`.
Snapshot = tuple[tuple[object, ...], tuple[object, ...]]

_CONSTANTS = type(None), bool, int, float, str, bytes
_WRAPPERS: dict[type, tuple[str, ...]] = {
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
}


def of(updates: Iterable[Update]) -> Snapshot | None:
    watched: dict[int, object] = {}
    pending: list[Any] = []
    for update in updates:
        if update.own or update.has_member_attributes:
            return None
        [own] = gc.get_referents(vars(update.cls))
        watched[id(own)] = own
        # Data under such a name, like a dataclass's fields, describes the class and is not state.
        pending += [
            one
            for name, one in update.attributes.items()
            if not (name in update.digests and name.endswith("__"))
        ]
    for obj in pending:
        cls = type(obj)
        if cls in (tuple, frozenset):
            pending += obj
        elif cls in _WRAPPERS:
            pending += [getattr(obj, name) for name in _WRAPPERS[cls]]
        elif cls is types.FunctionType:
            if id(obj) not in watched and not stock.goes_by_reference(obj):
                if any(ties.assignments_of(obj.__code__)):
                    return None
                pending += _watch(obj, watched)
        elif not _is_constant(obj):
            return None
    return tuple(watched.values()), tuple(gc.get_referents(*watched.values()))


def joined(snapshots: list[Snapshot | None]) -> Snapshot | None:
    whole = [one for one in snapshots if one is not None]
    if len(whole) < len(snapshots):
        return None
    return tuple(it for one in whole for it in one[0]), tuple(it for one in whole for it in one[1])


def _watch(function: types.FunctionType, watched: dict[int, object]) -> list[object]:
    """Returns what the function holds."""
    cells = function.__closure__ or ()
    held = [function.__defaults__, *gc.get_referents(*cells)]
    tables = [vars(function), function.__kwdefaults__]
    if function.__globals__ is not getattr(sys.modules.get(function.__module__), "__dict__", None):
        tables.append(function.__globals__)
    for table in tables:
        if table is not None and id(table) not in watched:
            watched[id(table)] = table
            held += [one for name, one in table.items() if name != "__builtins__"]
    watched |= {id(one): one for one in (function, *cells)}
    return held


def _is_constant(obj: object) -> bool:
    cls = type(obj)
    if issubclass(cls, types.ModuleType):
        return stock.goes_by_reference(obj)
    return cls in _CONSTANTS or not change_hash.has_identity(obj)
