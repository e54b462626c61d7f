"""What a message does to a class that its receiver may have already.

The class gets the message's methods and attributes, which are then one with the rest of that
message. It keeps an attribute that only the receiver has changed, such as a counter, and one that
its threads may be using. The process that defined the class keeps everything.
"""

import contextvars
import dataclasses
import functools
import queue
import threading
import types
import weakref
from typing import Any, NamedTuple

from ironpickle import _cloudpickle, _fingerprint
from ironpickle._kinds import rebuilder, skeletons

_METHODS = types.FunctionType, classmethod, staticmethod, property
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


@dataclasses.dataclass
class _History:
    """What the last message held, and its place among all updates."""

    names: set[str]
    digests: dict[str, int] = dataclasses.field(default_factory=dict)
    number: int = 0


_histories: weakref.WeakKeyDictionary[type, _History] = weakref.WeakKeyDictionary()
count = 0
# Gets the updates of the load that is under way.
journal: contextvars.ContextVar[list[Update] | None] = contextvars.ContextVar(
    "journal", default=None
)


def digests_of(attributes: dict[str, Any]) -> dict[str, int]:
    reader = _fingerprint.Reader()
    return {
        name: reader.digest(one) for name, one in attributes.items() if type(one) not in _METHODS
    }


@rebuilder("class.state")
def _receive(*state: Any) -> None:
    update = Update(*state)
    if not _cloudpickle.was_defined_here(update.cls):
        if (entries := journal.get()) is not None:
            entries.append(update)
        apply(update)


def apply(update: Update) -> None:
    global count
    cls = update.cls
    history = _histories.get(cls) or _History(set(skeletons.attributes_of(cls)))
    own, digests = vars(cls), dict(update.digests)
    for name, value in update.attributes.items():
        last = history.digests.get(name)
        if last is not None and name in own and name in digests:
            met: list[object] = []
            current = _fingerprint.Reader().digest(own[name], met)
            in_use = any(issubclass(type(one), _IN_USE) for one in met)
            # A value that this process changed, and then sent to itself, is no news either.
            if (current != last or in_use) and digests[name] in (last, current):
                digests[name] = last
                continue
            _keep_weak_entries(own[name], value)
        setattr(cls, name, value)
    for name in history.names & own.keys() - update.attributes.keys() - {"__doc__", "__module__"}:
        delattr(cls, name)
    for subclass in update.virtual_subclasses:
        cls.register(subclass)
    for name, attributes in update.member_attributes.items():
        vars(cls.__members__[name]).update(attributes)
    count += 1
    _histories[cls] = _History(set(update.attributes), digests, count)


def _keep_weak_entries(old: Any, new: Any, depth: int = 2) -> None:
    """A registry, or a descriptor's table, has entries for the objects of earlier messages."""
    if type(old) is not type(new) or old is new or isinstance(old, type):
        return
    if isinstance(old, _WEAK):
        added = new.copy()
        new.update(old)
        new.update(added)
    elif depth > 0 and hasattr(old, "__dict__"):
        for name, inner in vars(old).items():
            _keep_weak_entries(inner, vars(new).get(name), depth - 1)


def number_of(cls: type) -> int:
    """It changes with each update."""
    return _histories[cls].number


def distrust(failed: list[Update]) -> None:
    """After a failed load their values may be half built, so the next message replaces them all."""
    for update in failed:
        if update.cls in _histories:
            _histories[update.cls].digests.clear()
