"""Gives a class its attributes: a new skeleton, or a class that the receiver has already.

As with cloudpickle, the latter too gets the message's methods and attributes, so that they are the
same objects as in the rest of that message. But a worker may keep a counter or a memo in a class.
One rule says whether that survives: it does if nothing else has changed. That is, the sender's
attributes are the last message's, and the methods here, with their globals, equal this message's.
So a memo never outlives the setting that it was computed from, nor a `ready` flag the global that
was set with it. Classes that refer to each other count as one, since the setting may be in another.

Locks and queues always stay, unless the sender has changed them, as threads may be waiting on them.
A process takes no changes to a class that it defined, and does not take its own changes back.
"""

import dataclasses
import functools
import heapq
import itertools
import math
import os
import queue
import threading
import types
import weakref
from collections.abc import Iterable, Iterator, Set
from typing import Any, TypeAlias

from ironpickle._base import stock
from ironpickle._base.rebuilders import Loading, rebuilder
from ironpickle._definitions import main_module, other_pythons, skeletons
from ironpickle._definitions.evaluators import Evaluated
from ironpickle._kinds import pytrees
from ironpickle._reducing import change_hash

_CACHE = type(functools.cache(len))
_METHODS = {
    *(types.FunctionType, classmethod, staticmethod, property),
    *(functools.cached_property, functools.partialmethod, _CACHE, Evaluated),
}
_CONSTANTS = type(None), bool, int, float, str, bytes
_LOCKS = (
    *(type(threading.Lock()), type(threading.RLock()), queue.SimpleQueue, queue.Queue),
    *(threading.Condition, threading.Semaphore, threading.Barrier),
)
# What a process does with these does not show in their digests.
_OPAQUE = *_LOCKS, threading.local, _CACHE
_WEAK = weakref.WeakSet, weakref.WeakKeyDictionary, weakref.WeakValueDictionary


@dataclasses.dataclass(slots=True)
class _History:
    """The last update of a class, without the objects, which would keep the class alive."""

    names: frozenset[str]
    digests: dict[str, int]
    # Whether any of those is the program's own, and not one like `__doc__`.
    has_data: bool
    # Times on `_clock`: of that load, and of the last one that was found to change the class.
    arrived: int
    changed: int
    # The ids of the classes with data that have come with it. None once one has stayed behind.
    company: Set[int] | None = frozenset()


_histories: weakref.WeakKeyDictionary[type, _History] = weakref.WeakKeyDictionary()
# By module and name, for the latest classes that came after one with data, which they may fill.
_outlines: dict[tuple[str, str], int] = {}
_MOST_OUTLINES = 4096
_clock = itertools.count(1)
_lock = threading.RLock()
_this_process = os.urandom(8)


def _start_afresh() -> None:
    global _lock, _this_process
    _lock, _this_process = threading.RLock(), os.urandom(8)


os.register_at_fork(after_in_child=_start_afresh)


def digests_of(attributes: dict[str, Any]) -> dict[str, int]:
    """Of each attribute that is not a method."""
    return {
        name: change_hash.of(one) for name, one in attributes.items() if type(one) not in _METHODS
    }


def author_of(cls: type, attributes: dict[str, Any], digests: dict[str, int]) -> bytes:
    """Empty unless this process has changed the class, so that it has one pickle on every hop."""
    last = _histories.get(cls)
    is_unchanged = last is None or (digests == last.digests and attributes.keys() == last.names)
    return b"" if is_unchanged else _this_process


class Update:
    """What one message has for one class, and what the class had before."""

    # What this process has made of its attributes, and whether the class still has that.
    own: dict[str, Any]
    keeps_own = has_member_attributes = _replaces_another = _was_judged = False

    def __init__(
        self, cls: type, attributes: dict[str, Any], digests: dict[str, int], load: "_Load"
    ) -> None:
        self.cls, self.attributes, self.digests, self.load = cls, attributes, digests, load
        self.last = last = _histories.get(cls)
        self.own = {}
        self.stays: set[str] = set()
        self._before = before = vars(cls).copy()
        # By id: the objects in what this process has changed, and those in the other attributes.
        self._in_changed: dict[int, object] = {}
        self._in_others: list[object] = []
        if last is not None and last.digests == digests and last.names == attributes.keys():
            self._is_resent, self.since = True, last.arrived
            self.history = _History(
                last.names, dict(digests), last.has_data, load.time, last.changed
            )
        else:
            self._is_resent, self.since = False, last.arrived if last else 0
            has_data = any(not name.endswith("__") for name in digests)
            names, changed = frozenset(attributes), load.time if last else 0
            self.history = _History(names, dict(digests), has_data, load.time, changed)
        if last is not None:
            self.history.company = last.company
            for name, digest in digests.items():
                if name in before and digest == last.digests.get(name):
                    old, new = before[name], attributes[name]
                    kind = type(old)
                    if kind is type(new) and (old == new if kind in _CONSTANTS else _is_locks(old)):
                        self.stays.add(name)  # Even a constant: another thread may be assigning it.
                    elif self._is_resent:
                        self._sort_out(name, old, new)

    def _sort_out(self, name: str, old: object, new: object) -> None:
        met: list[object] = []
        digest = change_hash.of(old, met) if type(old) is type(new) else None
        # Not only the sender's digest, since the order of a set differs between processes.
        if digest is None or (digest != self.digests[name] and digest != change_hash.of(new)):
            self.own[name] = old
            self._in_changed |= {id(one): one for one in met or [old]}
        elif any(issubclass(type(one), _OPAQUE) for one in met):
            self.own[name] = old
        else:
            self._in_others += met

    def _methods_in(self, attributes: dict[str, Any]) -> list[object]:
        return [attributes.get(name) for name in self.attributes if name not in self.digests]

    def leave_outline(self) -> None:
        """If the class is freed, or its cell is run again, the next has nothing else to go by."""
        key = str(self.cls.__module__), self.cls.__qualname__
        outline = change_hash.of_small((self.digests, self._methods_in(self.attributes)))
        with _lock:
            self._replaces_another = _outlines.pop(key, outline) != outline
            _outlines[key] = outline
            if len(_outlines) > _MOST_OUTLINES:
                del _outlines[next(iter(_outlines))]

    @functools.cached_property
    def is_change(self) -> bool:
        """This reads all that the methods reach, so it is asked only if something depends on it."""
        self._was_judged = True
        if not self._is_resent:
            return self.last is not None or self._replaces_another
        met = list(self._in_others)
        if (
            not self._before.keys() >= self.attributes.keys()
            or change_hash.of(self._methods_in(self._before), met)
            != change_hash.of(self._methods_in(self.attributes))
            # A sentinel, say, which the message has just replaced everywhere else.
            or any(id(one) in self._in_changed and _is_token(one) for one in met)
        ):
            self.history.changed = self.history.arrived
            return True
        return False

    @property
    def changed(self) -> float:
        return math.inf if self.is_change else self.history.changed

    def keep_own(self, keeps: bool) -> None:
        if keeps != self.keeps_own:
            self.keeps_own = keeps
            for name, own in self.own.items():
                skeletons.assign(self.cls, name, own if keeps else self.attributes[name])

    def was_misjudged(self) -> bool:
        """Methods that refer to the message's root were not whole when they were compared."""
        if self._is_resent and self.last is not None and self._was_judged and self.is_change:
            del self.is_change
            self.history.changed = self.last.changed
            return not self.is_change
        return False

    @functools.cached_property
    def reached(self) -> set[Any]:
        met: list[Any] = []
        change_hash.of((type(self.cls), self.cls.__bases__, self.attributes), met)
        return {one for one in met if issubclass(type(one), type)}


Updates: TypeAlias = dict[type, Update]


@dataclasses.dataclass
class _Family:
    """Classes that count as one."""

    members: list[type]
    changed: float
    # A heap of those that keep something, by the time of their last message.
    keepers: list[tuple[int, int, type]]


class _Families:
    """Reads each update once, and only when something that a class keeps may depend on it."""

    def __init__(self, updates: Iterable[Update] = ()) -> None:
        self._unread: list[type] = []
        self._unjoined: list[type] = []
        self._oldest_kept, self._latest_change = math.inf, 0.0
        self._families: dict[type, _Family] = {}
        self._reached_by: dict[type, list[type]] = {}
        for update in updates:
            self.add(update)

    def add(self, update: Update) -> None:
        self._unread.append(update.cls)
        if update.own:
            self._oldest_kept = min(self._oldest_kept, update.since)

    def newly_outdated(self, updates: Updates) -> Iterator[Update]:
        """Those that keep something, in a family that has changed since their last message."""
        while self._unread and self._oldest_kept < math.inf:
            self._unjoined.append(cls := self._unread.pop())
            self._latest_change = max(self._latest_change, updates[cls].changed)
        while self._unjoined and self._latest_change > self._oldest_kept:
            family = self._join(updates[self._unjoined.pop()])
            while family.keepers and family.keepers[0][0] < family.changed:
                yield updates[heapq.heappop(family.keepers)[-1]]

    def _join(self, update: Update) -> _Family:
        cls, families = update.cls, self._families
        keepers = [(update.since, id(cls), cls)] if update.own else []
        family = families[cls] = _Family([cls], update.changed, keepers)
        for other in (*update.reached, *self._reached_by.pop(cls, ())):
            if other not in families:
                self._reached_by.setdefault(other, []).append(cls)
            elif families[other] is not family:
                small, family = sorted((family, families[other]), key=lambda one: len(one.members))
                family.members += small.members
                family.changed = max(family.changed, small.changed)
                families |= dict.fromkeys(small.members, family)
                for keeper in small.keepers:
                    heapq.heappush(family.keepers, keeper)
        return family


class _Load:
    """What the updates of one load share. It holds none of them, so they are freed at its end."""

    def __init__(self) -> None:
        self.time = next(_clock)
        # None until a class keeps something, as few do.
        self.families: _Families | None = None
        self.unsettled: list[type] = []
        # The ids of its classes with data. A Decoder loads one message in several parts.
        self.company: set[int] = set()


def _load_of(updates: Updates) -> _Load:
    return next(iter(updates.values())).load if updates else _Load()


def _is_locks(value: Any) -> bool:
    """Whether it is a lock or a queue, or a table of nothing else."""
    if type(value) in (dict, list, tuple) and value:
        items = list(value.values() if type(value) is dict else value)
        return all(issubclass(type(one), _LOCKS) for one in items)
    return issubclass(type(value), _LOCKS)


def _is_token(obj: object) -> bool:
    """Whether it equals nothing but itself, and each message brings a new one."""
    cls = type(obj)
    return (
        cls.__eq__ is object.__eq__
        and cls not in _METHODS
        and not issubclass(cls, _OPAQUE)
        and change_hash.has_identity(obj)
    )


@rebuilder("class.state", takes_loading=True)
def _receive(
    loading: Loading,
    cls: Any,
    author: bytes,
    attributes: dict[str, Any],
    digests: dict[str, int],
    virtual_subclasses: list[type],
    member_attributes: dict[str, dict[str, Any]],
    pytree_entries: pytrees.Entries | None = None,
) -> None:
    if loading.replacements and loading.replacements.has(cls):
        return
    if stock.was_defined_here(cls) or (author == _this_process and cls in _histories):
        return
    attributes, digests = other_pythons.translated(cls, attributes, digests)
    updates: Updates = loading.updates
    load = _load_of(updates)
    while True:
        # This runs reducers, which may wait for another thread, so it holds no lock.
        update = Update(cls, attributes, digests, load)
        if (load.families and cls in updates) or (update.own and not load.families):
            load.families = _Families(one for one in updates.values() if one.cls is not cls)
        updates[cls] = update
        outdated: list[Update] = []
        if load.families:
            load.families.add(update)
            if update.own:
                outdated += load.families.newly_outdated(updates)
                update.keeps_own = update not in outdated
        with _lock:
            if _histories.get(cls) is update.last:
                _assign(update)
                break
    for subclass in virtual_subclasses:
        cls.register(subclass)
    if pytree_entries:
        pytrees.register(cls, pytree_entries)
    for name, extras in member_attributes.items():
        skeletons.assign_to_member(cls.__members__[name], extras)
        update.has_member_attributes |= bool(extras)
    main_module.publish(cls)
    if len(load.company) > (id(cls) in load.company):
        update.leave_outline()
    if update.history.has_data:
        load.company.add(id(cls))
    load.unsettled.append(cls)
    for one in (*outdated, *load.families.newly_outdated(updates)) if load.families else ():
        one.keep_own(False)


def _assign(update: Update) -> None:
    cls, own, last = update.cls, vars(update.cls), update.last
    given = last.names if last else frozenset(skeletons.attributes_of(cls))
    if given is not update.history.names:
        for name in given & own.keys() - update.attributes.keys() - {"__doc__", "__module__"}:
            skeletons.remove(cls, name)
    for name, value in update.attributes.items():
        if name not in update.stays and not (update.keeps_own and name in update.own):
            if last and name in last.digests:
                _keep_weak_entries(own.get(name), value)
            skeletons.assign(cls, name, value)
    _histories[cls] = update.history


def _keep_weak_entries(old: Any, new: Any, depth: int = 2) -> None:
    """A registry, or a descriptor's table, has entries for the objects of earlier messages."""
    kind = type(old)
    if kind is not type(new) or old is new or issubclass(kind, type):
        return
    if issubclass(kind, _WEAK):
        added = new.copy()
        new.update(old)
        new.update(added)
    elif depth > 0:
        for name, inner in _own_attributes(old).items():
            _keep_weak_entries(inner, _own_attributes(new).get(name), depth - 1)


def _own_attributes(obj: object) -> dict[str, object]:
    """A proxy, or an object that is not whole yet, may raise anything."""
    try:
        return dict(object.__getattribute__(obj, "__dict__"))
    except Exception:
        return {}


def settle(updates: Updates) -> None:
    """At the end of a load, when its functions are whole and it is known which classes it had."""
    if not updates:
        return
    load = _load_of(updates)
    fresh, load.unsettled = list(map(updates.__getitem__, load.unsettled)), []
    if sum(map(Update.was_misjudged, fresh)):
        load.families = _Families(updates.values())
        outdated = set(load.families.newly_outdated(updates))
        for update in fresh:
            update.keep_own(bool(update.own) and update not in outdated)
    # By id, since many classes have the same: each company, and whether all of it is here again.
    verdicts: dict[int, tuple[object, bool]] = {}
    for update in fresh:
        if id(company := update.history.company) not in verdicts:
            verdicts[id(company)] = company, company is not None and company <= load.company
        update.history.company = load.company if verdicts[id(company)][1] else None
        if update.history.company is None:
            _ = update.is_change  # A class that is not in this message may have to know of it.


def distrust(failed: Updates) -> None:
    """After a failed load their values may be half built, so the next message replaces them all."""
    for update in failed.values():
        update.history.digests.clear()
