"""Gives a class its attributes: a new skeleton, or a class that the receiver has already.

As with cloudpickle, the latter too gets the message's methods and attributes, so that they are the
same objects as in the rest of that message. There are two exceptions, for attributes that the
sender has not changed since its last message:

- One that holds a lock, a queue or a cache stays, since threads may be using it.
- One that the receiver has changed, such as a counter, stays if nothing else differs: the other
  attributes are the last message's, and the methods and their globals are this message's.
  Otherwise a flag such as `ready` could outlive the global that was set with it.

A process takes no changes to a class that it defined, and does not take its own changes back.
"""

import functools
import os
import queue
import threading
import weakref
from typing import Any, NamedTuple

from ironpickle._base import stock
from ironpickle._base.rebuilders import Loading, rebuilder
from ironpickle._definitions import skeletons, surroundings
from ironpickle._definitions.surroundings import METHODS
from ironpickle._reducing import fingerprint

_CONSTANTS = type(None), bool, int, float, str, bytes
_IN_USE = (
    *(type(threading.Lock()), type(threading.RLock()), threading.local, queue.SimpleQueue),
    type(functools.cache(len)),
)
_WEAK = weakref.WeakSet, weakref.WeakKeyDictionary, weakref.WeakValueDictionary


class Update(NamedTuple):
    cls: Any
    attributes: dict[str, Any]
    # Of each attribute that is not a method.
    digests: dict[str, int]
    virtual_subclasses: list[type]
    member_attributes: dict[str, dict[str, Any]]


class _History(NamedTuple):
    """The last update of a class, without the objects, which would keep the class alive."""

    names: frozenset[str]
    digests: dict[str, int]
    number: int


_histories: weakref.WeakKeyDictionary[type, _History] = weakref.WeakKeyDictionary()
_lock = threading.RLock()
_this_process = os.urandom(8)
# How many updates this process has applied.
count = 0


def _start_afresh() -> None:
    global _lock, _this_process
    _lock, _this_process = threading.RLock(), os.urandom(8)


os.register_at_fork(after_in_child=_start_afresh)


def digests_of(attributes: dict[str, Any]) -> dict[str, int]:
    return {
        name: fingerprint.of(one) for name, one in attributes.items() if type(one) not in METHODS
    }


def author_of(cls: type, attributes: dict[str, Any], digests: dict[str, int]) -> bytes:
    """Empty unless this process has changed the class, so that it has one pickle on every hop."""
    last = _histories.get(cls)
    is_unchanged = last is None or (digests == last.digests and attributes.keys() == last.names)
    return b"" if is_unchanged else _this_process


@rebuilder("class.state", takes_loading=True)
def _receive(loading: Loading, cls: type, author: bytes, *state: Any) -> None:
    if stock.was_defined_here(cls) or (author == _this_process and cls in _histories):
        return
    loading.updates.append(Update(cls, *state))
    apply(loading.updates[-1])


def apply(update: Update) -> None:
    while True:
        last = _histories.get(update.cls)
        # This runs reducers, which may wait for another thread, so it holds no lock.
        kept = _attributes_to_keep(update, last) if last else set()
        with _lock:
            if _histories.get(update.cls) is last:
                return _assign(update, last, kept)


def _attributes_to_keep(update: Update, last: _History) -> set[str]:
    own = dict(vars(update.cls))
    kept, changed = set(), set()
    for name, digest in update.digests.items():
        if name not in own or digest != last.digests.get(name):
            continue
        old, new = own[name], update.attributes[name]
        met: list[object] = []
        # Not only the sender's digest, since the order of a set differs between processes.
        expected = fingerprint.of(new, met), digest
        is_same = type(old) is type(new) and fingerprint.of(old, met) in expected
        if any(issubclass(type(one), _IN_USE) for one in met):
            kept.add(name)
        elif not is_same:
            changed.add(name)
        elif type(old) in _CONSTANTS:
            kept.add(name)  # Assigning it again could undo what another thread does meanwhile.
    is_same_class = update.digests == last.digests and update.attributes.keys() == last.names
    return kept | changed if changed and is_same_class and _has_same_methods(own, update) else kept


def _has_same_methods(own: dict[str, Any], update: Update) -> bool:
    names = [name for name in update.attributes if name not in update.digests]
    old = surroundings.of({name: own.get(name) for name in names})
    new = surroundings.of({name: update.attributes[name] for name in names})
    return all(fingerprint.of(old[key]) == fingerprint.of(new[key]) for key in old.keys() & new)


def _assign(update: Update, last: _History | None, kept: set[str]) -> None:
    global count
    cls, own = update.cls, vars(update.cls)
    given = last.names if last else frozenset(skeletons.attributes_of(cls))
    for name, value in update.attributes.items():
        if name not in kept:
            if last and name in last.digests:
                _keep_weak_entries(own.get(name), value)
            setattr(cls, name, value)
    for name in given & own.keys() - update.attributes.keys() - {"__doc__", "__module__"}:
        delattr(cls, name)
    for subclass in update.virtual_subclasses:
        cls.register(subclass)
    for name, attributes in update.member_attributes.items():
        vars(cls.__members__[name]).update(attributes)
    count += 1
    _histories[cls] = _History(frozenset(update.attributes), dict(update.digests), count)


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


def number_of(cls: type) -> int:
    """It changes with each update."""
    return _histories[cls].number


def distrust(failed: list[Update]) -> None:
    """After a failed load their values may be half built, so the next message replaces them all."""
    for update in failed:
        if update.cls in _histories:
            _histories[update.cls].digests.clear()
