"""Tells whether two parts of a message can be pickled apart, and still mean what they did.

They cannot if one pickle would have joined them on the receiver: through an object that both hold,
a variable that one assigns and the other uses, a weak reference, or an array's memory.
"""

import types
import weakref
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._definitions.bytecode import SCOPE_ATTRIBUTES, SCOPE_BUILTINS, code_in, names_with
from ironpickle._kinds.arrays import bounds_of
from ironpickle._reducing import change_hash
from ironpickle._reducing.session import Weight

_PROXIES = weakref.ProxyType, weakref.CallableProxyType
_WEAK = (
    *(*_PROXIES, weakref.ref),
    *(weakref.WeakSet, weakref.WeakKeyDictionary, weakref.WeakValueDictionary),
)
_PLAIN = {str, bytes, tuple, list, dict, type, types.FunctionType}
# Stands for all the names of a scope, and for all that native objects may share in C++.
_ALL = "*"


class Assignments(NamedTuple):
    """The variables outside a function that its code can assign."""

    globals: frozenset[str]
    cells: frozenset[str]


_assignments: weakref.WeakKeyDictionary[types.CodeType, Assignments] = weakref.WeakKeyDictionary()


def assignments_of(code: types.CodeType) -> Assignments:
    if (found := _assignments.get(code)) is not None:
        return found
    names = names_with(code, "STORE_GLOBAL", "DELETE_GLOBAL")
    cells = names_with(code, "STORE_DEREF", "DELETE_DEREF") if code.co_freevars else set()
    cells.intersection_update(code.co_freevars)
    used = {name for part in code_in(code) for name in part.co_names}
    if used & SCOPE_ATTRIBUTES or (
        used & SCOPE_BUILTINS and names_with(code, "LOAD_GLOBAL") & SCOPE_BUILTINS
    ):
        names.add(_ALL)
    return _assignments.setdefault(code, Assignments(frozenset(names), frozenset(cells)))


class Part:
    """Two parts are tied if one needs what the other has. It keeps no object alive."""

    def __init__(self, objects: Iterable[Any]) -> None:
        # Objects and cells by their ids, and globals by their scope's id and their name.
        self.has: set[Hashable] = set()
        self.needs: set[Hashable] = set()
        self.weak_targets: set[int] = set()
        self.has_weak_references = False
        # Whether there is more to it than classes and functions.
        self.has_data = False
        self.memory: list[tuple[int, int]] = []
        for obj in objects:
            self._add(obj)
        self.needs |= self.weak_targets

    def _add(self, obj: Any) -> None:
        cls = type(obj)
        self.has.add(id(obj))
        if not change_hash.has_identity(obj):
            return
        self.needs.add(id(obj))
        if cls is types.FunctionType:
            self._add_variables(obj)
            return
        self.has_data = True
        if issubclass(cls, _WEAK):
            self.has_weak_references = True
            self.weak_targets.update(map(id, _targets_of(obj)))
        elif issubclass(cls, if_imported.ndarray):
            self._add_memory(obj)
        elif issubclass(cls, Weight):
            self._add_memory(obj.array)
        elif _native.is_native(obj):
            self.has.add(_ALL)
            self.needs.add(_ALL)

    def _add_variables(self, function: types.FunctionType) -> None:
        code, scope = function.__code__, id(function.__globals__)
        assigned = assignments_of(code)
        self.has.update((scope, name) for name in (_ALL, *_native.notes_of(code).globals))
        self.needs.update((scope, name) for name in assigned.globals)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self.has.add(id(cell))
            if name in assigned.cells:
                self.needs.add(id(cell))

    def _add_memory(self, array: Any) -> None:
        if array.size:
            self.memory.append(bounds_of(numpy.asarray(array)))
        while isinstance(array.base, if_imported.ndarray):
            array = array.base
        if array.base is not None and type(array.base) is not bytes:  # It may be a C++ field.
            self.has.add(_ALL)

    def is_tied_to(self, other: "Part") -> bool:
        return (
            not self.needs.isdisjoint(other.has)
            or not other.needs.isdisjoint(self.has)
            or any(a < d and c < b for a, b in self.memory for c, d in other.memory)
        )

    def is_tied_to_pickle(self, memo: dict[int, tuple[int, Any]], has_code: bool) -> bool:
        """The same, for all that a pickler has written. For most of that, the id is enough."""
        if not memo.keys().isdisjoint(self.needs):
            return True
        samples = {type(one): one for _, one in memo.values() if type(one) not in _PLAIN}
        kinds: set[type] = {types.FunctionType} if has_code else set()
        for cls in samples:
            if issubclass(cls, _WEAK) or (
                self.has_data
                and (
                    issubclass(cls, if_imported.ndarray | Weight) or _native.is_native(samples[cls])
                )
            ):
                kinds.add(cls)
        return bool(kinds) and self.is_tied_to(
            Part(one for _, one in memo.values() if type(one) in kinds)
        )


def _targets_of(weak: Any) -> Iterable[object]:
    cls = type(weak)
    if cls in _PROXIES:
        targets = [_native.referent(weak)]
    elif issubclass(cls, weakref.ref):
        targets = [weakref.ref.__call__(weak)]  # Of a WeakMethod, this gives the object.
    else:
        targets = list(weak.values() if issubclass(cls, weakref.WeakValueDictionary) else weak)
    return [one for one in targets if one is not None]
