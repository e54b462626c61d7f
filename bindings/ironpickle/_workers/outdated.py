"""For `reload`: finds the objects in a value that lead to an earlier build of a plugin.

Python's references are those that its collector sees, and C++'s are found by `_native.Reload`. A
path can cross between the two many times, so each side tells the other what moves until neither
learns more. Modules, globals and ordinary classes are not part of a value, and are not searched.
Nor is a notebook's shell, which every thread and every stream there leads to.
"""

import collections
import contextlib
import gc
import itertools
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any

from ironpickle import _native
from ironpickle._base.errors import SaveError
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._base.notebooks import running_shell
from ironpickle._objects import classes, subclasses

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
NATIVE_CALLS = _native.Method, _native.Function
_NOT_SEARCHED = types.ModuleType, types.FrameType, types.TracebackType, types.CodeType


class Survey:
    """Objects are known by their ids, since they need not be hashable.

    With a `limit` it only looks: it stops after that many references, and passes over the fields of
    a native object that cannot be saved.
    """

    def __init__(self, root: object, native: _native.Reload, limit: int | None = None) -> None:
        self._native, self._limit = native, limit
        self._shell = running_shell()
        self.seen: dict[int, object] = {id(root): root}
        self.moving: set[int] = set()
        # The native objects, without the views of fields.
        self.halves: list[object] = []
        # For each weak reference or proxy that moves: its target.
        self.targets: dict[int, object] = {}
        self._holders: dict[int, list[int]] = collections.defaultdict(list)

        outdated, waiting = [], [root]
        left = sys.maxsize if limit is None else limit
        while waiting:
            obj = waiting.pop()
            if self._is_outdated(obj):
                outdated.append(id(obj))
            if obj is not root and type(obj) is dict and "__builtins__" in obj:
                continue
            for held in itertools.islice(self._held_by(obj), left) if left else ():
                left -= 1
                if type(held) not in SCALARS:
                    self._holders[id(held)].append(id(obj))
                    if id(held) not in self.seen:
                        self.seen[id(held)] = held
                        waiting.append(held)

        self._spread(outdated)
        while more := self._exchange():
            self._spread(more)

    def _is_outdated(self, obj: Any) -> bool:
        """By itself, whatever it holds."""
        if type(obj) is classes.Namespace:
            plugin = obj.__plugin__
            return plugin is not None and self._native.current(plugin) != plugin
        if issubclass(type(obj), type):
            obj = getattr(obj, "__native_type__", None)
        return type(obj) is _native.Type and self._native.is_outdated(obj)

    def _held_by(self, obj: Any) -> Iterable[object]:
        kind = type(obj)
        if issubclass(kind, type):
            is_copied = subclasses.is_subclass(obj) and self._is_outdated(obj)
            return [*obj.__bases__, *vars(obj).values()] if is_copied else ()
        if kind is types.FunctionType:
            return [*(obj.__closure__ or ()), obj.__defaults__, obj.__kwdefaults__, vars(obj)]
        if kind in NATIVE_CALLS:
            return list(obj._found_at)
        if issubclass(kind, _NOT_SEARCHED) or obj is self._shell:
            return ()
        held = [kind, *gc.get_referents(obj)]
        if issubclass(kind, if_imported.ndarray) and obj.dtype == object:
            held += numpy.asarray(obj).flat
        elif issubclass(kind, if_imported.ndarray):
            held.append(_native.lender_of(obj))
        elif _native.is_native(obj) and _native.owns_native(obj) and not _native.viewed_field(obj):
            self.halves.append(obj)
            with contextlib.suppress(*[] if self._limit is None else [SaveError]):
                held += self._native.survey(obj)
        return held

    def _spread(self, waiting: list[int]) -> None:
        while waiting:
            if (key := waiting.pop()) not in self.moving:
                self.moving.add(key)
                waiting += self._holders.get(key, ())
                for reference in weakref.getweakrefs(self.seen[key]):
                    if id(reference) in self.seen:
                        self.targets[id(reference)] = self.seen[key]
                        waiting.append(id(reference))

    def _exchange(self) -> list[int]:
        """Returns the native objects that move for a reason that only C++ can see."""
        for half in self.halves:
            if id(half) in self.moving:
                self._native.force(half)
        moved = [id(half) for half in self.halves if self._native.moves(half)]
        return [key for key in moved if key not in self.moving]
