"""What a message does to a class that its receiver may have already.

The class gets the message's methods and attributes, which are then one with the rest of that
message. It keeps an attribute that only the receiver has changed, such as a counter, and one that
its threads may be using. A process takes no changes to its own classes, and does not take
its own changes back as a sender's.
"""

import contextvars
import functools
import os
import queue
import threading
import weakref
from typing import Any, NamedTuple

from ironpickle import _cloudpickle, _fingerprint
from ironpickle._kinds import rebuilder, skeletons, surroundings
from ironpickle._kinds.surroundings import METHODS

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
    """What the last message held, and its place among all updates."""

    # The ids of the objects that the class was given. They themselves could keep it alive.
    attributes: dict[str, int]
    digests: dict[str, int]
    # Those among its methods' variables.
    constants: dict[tuple[str, str], object]
    number: int


_histories: weakref.WeakKeyDictionary[type, _History] = weakref.WeakKeyDictionary()
_lock = threading.RLock()
_this_process = os.urandom(8)
count = 0
# Gets the updates of the load that is under way.
journal: contextvars.ContextVar[list[Update] | None] = contextvars.ContextVar(
    "journal", default=None
)


def _start_afresh() -> None:
    global _lock, _this_process
    _lock, _this_process = threading.RLock(), os.urandom(8)


os.register_at_fork(after_in_child=_start_afresh)


def digests_of(attributes: dict[str, Any]) -> dict[str, int]:
    reader = _fingerprint.Reader()
    return {
        name: reader.digest(one) for name, one in attributes.items() if type(one) not in METHODS
    }


def author_of(cls: type, attributes: dict[str, Any], digests: dict[str, int]) -> bytes:
    """Empty unless this process has changed it, so that a class has one pickle on every hop."""
    last = _histories.get(cls)
    is_unchanged = last is None or (
        digests == last.digests
        and attributes.keys() == last.attributes.keys()
        and not _has_new_methods(dict(vars(cls)), last)
    )
    return b"" if is_unchanged else _this_process


@rebuilder("class.state")
def _receive(cls: type, author: bytes, *state: Any) -> None:
    if _cloudpickle.was_defined_here(cls) or (author == _this_process and cls in _histories):
        return
    update = Update(cls, *state)
    if (entries := journal.get()) is not None:
        entries.append(update)
    apply(update)


def apply(update: Update) -> None:
    variables = surroundings.of(update.attributes.values())
    while True:
        history = _histories.get(update.cls)
        # This runs reducers, which may wait for another thread, so it holds no lock.
        kept = _attributes_to_keep(update, variables, history) if history else set()
        with _lock:
            if _histories.get(update.cls) is history:
                return _assign(update, variables, history, kept)


def _attributes_to_keep(update: Update, variables: dict[Any, object], last: _History) -> set[str]:
    own = dict(vars(update.cls))
    kept, changed = set(), set()
    for name, digest in update.digests.items():
        if name not in own or digest != last.digests.get(name):
            continue
        old, new = own[name], update.attributes[name]
        if id(old) != last.attributes[name]:
            changed.add(name)
        elif type(old) in _CONSTANTS:
            kept.add(name)
        else:
            met: list[object] = []
            current = _fingerprint.Reader().digest(old, met)
            if any(issubclass(type(one), _IN_USE) for one in met):
                kept.add(name)
            # The order of a set, and so its digest, may be another in the sender.
            elif current != digest and current != _fingerprint.Reader().digest(new):
                changed.add(name)
    return kept if changed and _undoes_other_work(own, variables, last) else kept | changed


def _has_new_methods(own: dict[str, Any], last: _History) -> bool:
    methods = last.attributes.keys() - last.digests.keys()
    return any(id(own.get(name)) != last.attributes[name] for name in methods)


def _undoes_other_work(own: dict[str, Any], variables: dict[Any, object], last: _History) -> bool:
    """A flag must not outlive the method or the global that was set with it."""
    if _has_new_methods(own, last):
        return True
    reader = _fingerprint.Reader()
    return any(
        reader.digest(old) != reader.digest(variables[key])
        for key, old in surroundings.of(own.values()).items()
        if key in variables and old is not last.constants.get(key, last)
    )


def _assign(
    update: Update, variables: dict[Any, object], last: _History | None, kept: set[str]
) -> None:
    global count
    cls, own = update.cls, vars(update.cls)
    given = last.attributes if last else dict.fromkeys(skeletons.attributes_of(cls), 0)
    for name, value in update.attributes.items():
        if name not in kept:
            if last and name in last.digests:
                _keep_weak_entries(own.get(name), value)
            setattr(cls, name, value)
    for name in given.keys() & own.keys() - update.attributes.keys() - {"__doc__", "__module__"}:
        delattr(cls, name)
    for subclass in update.virtual_subclasses:
        cls.register(subclass)
    for name, attributes in update.member_attributes.items():
        vars(cls.__members__[name]).update(attributes)
    count += 1
    _histories[cls] = _History(
        {name: given[name] if name in kept else id(one) for name, one in update.attributes.items()},
        dict(update.digests),
        {key: one for key, one in variables.items() if type(one) in _CONSTANTS},
        count,
    )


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
