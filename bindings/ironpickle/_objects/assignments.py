"""Tells a framework's module when Python assigns to an attribute of one of its layers.

A layer is known by its address, since the Python object of a C++ child comes and goes. An address
may have been taken by another layer since, so a watcher must bear being told too much.
"""

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from ironpickle import _native
from ironpickle._objects import attributes
from ironpickle._objects.layer import Layer


class Watcher(Protocol):
    def assigning(self, name: str) -> contextlib.AbstractContextManager[None]: ...


Watchers = weakref.WeakSet[Watcher]

_by_address: weakref.WeakValueDictionary[int, Watchers] = weakref.WeakValueDictionary()


def watch(watcher: Watcher, addresses: Iterable[int], earlier: list[Watchers]) -> list[Watchers]:
    """The watcher must keep the result, and give it as `earlier` when its layers change."""
    attributes.context_for = _context_for
    for group in earlier:
        group.discard(watcher)
    groups = [_by_address.setdefault(address, weakref.WeakSet()) for address in addresses]
    for group in groups:
        group.add(watcher)
    return groups


def _context_for(obj: object, name: str) -> contextlib.AbstractContextManager[Any] | None:
    if not (issubclass(type(obj), Layer) and _native.is_built(obj)):
        return None
    watchers = _by_address.get(_native.address_of_layer(obj))
    return _telling(watchers.copy(), name) if watchers else None


@contextlib.contextmanager
def _telling(watchers: Watchers, name: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for watcher in watchers:
            stack.enter_context(watcher.assigning(name))
        yield
