"""An unpickler that fills sets and dicts again once their keys are whole: see `_reducing/keys.py`.

It extends the unpickler that is written in Python, since the one in C has no hook for this. Each
container is first filled at the usual time, so a `__setstate__` sees what it sees under pickle.
"""

import contextlib
import pickle
from typing import Any, ClassVar

from ironpickle import _native
from ironpickle._base import versions
from ironpickle._base.rebuilders import Loading, rebuilder

_SIMPLE = {str, int, float, bytes}


@rebuilder("late_keys", takes_loading=True)
def _ask_for_late_keys(loading: Loading) -> None:
    loading.has_late_keys = True


class _Filling:
    """What the pickle has put in one container. A set's members are keys with no value."""

    def __init__(self, container: Any) -> None:
        self.container = container
        self._items: list[tuple[Any, ...]] = []
        if type(container) in (dict, set):  # Its first keys may have been simple ones.
            self._items += container.items() if type(container) is dict else zip(container)
        self._hashes = [_hash_of(item[0]) for item in self._items]
        self._has_failed = False
        # By id: each copy that stands in for a key, and that key.
        self._copies: dict[int, tuple[object, object]] = {}

    def add(self, items: list[tuple[Any, ...]]) -> None:
        self._items += items
        items = [(self._stand_in(key), *rest) for key, *rest in items]
        self._hashes += [_hash_of(item[0]) for item in items]
        for batch in [items] if type(self.container) is frozenset else [[one] for one in items]:
            try:
                self._put(batch)
            except Exception:  # If it is not for a half-built key, `finish` raises it again.
                self._has_failed = True

    def finish(self) -> None:
        if self._has_failed or self._hashes != [_hash_of(item[0]) for item in self._items]:
            if isinstance(self.container, dict | set):
                self.container.clear()
            self._put(self._items)
        elif self._copies and type(self.container) in (dict, set, frozenset):
            now = self.container.items() if type(self.container) is dict else zip(self.container)
            items = [(self._copies.get(id(key), (key, key))[1], *rest) for key, *rest in now]
            if type(self.container) is not frozenset:
                self.container.clear()
            self._put(items)

    def _stand_in(self, key: object) -> object:
        if versions.TUPLES_KEEP_HASHES and (copy := _copy_of(key)) is not key:
            self._copies[id(copy)] = copy, key
            return copy
        return key

    def _put(self, items: list[tuple[Any, ...]]) -> None:
        if type(self.container) is frozenset:
            _native.refill_set(self.container, [key for (key,) in items])
            return
        for item in items:
            (self.container.add if len(item) == 1 else self.container.__setitem__)(*item)


def _copy_of(key: Any) -> object:
    """From Python 3.14 on, a tuple keeps its first hash, even one of half-built items."""
    kind: Any = type(key)
    if kind.__hash__ is tuple.__hash__ and not _SIMPLE.issuperset(map(type, key)):
        with contextlib.suppress(TypeError):  # A compiled subclass may refuse.
            return tuple.__new__(kind, map(_copy_of, key))
    return key


def _hash_of(key: object) -> int | None:
    try:
        return hash(key)
    except Exception:
        return None


class Unpickler(pickle._Unpickler):
    stack: list[Any]
    pop_mark: Any

    def load(self) -> Any:
        self._fillings: dict[int, _Filling] = {}
        value = super().load()
        for filling in self._fillings.values():
            filling.finish()
        return value

    def _fill(self, items: list[tuple[Any, ...]]) -> None:
        container = self.stack[-1]
        if id(container) not in self._fillings:
            if type(container) in (dict, set) and all(type(one[0]) in _SIMPLE for one in items):
                container.update(items if type(container) is dict else [key for (key,) in items])
                return
            self._fillings[id(container)] = _Filling(container)
        self._fillings[id(container)].add(items)

    def _set_item(self) -> None:
        value, key = self.stack.pop(), self.stack.pop()
        self._fill([(key, value)])

    def _set_items(self) -> None:
        items = self.pop_mark()
        self._fill(list(zip(items[::2], items[1::2], strict=True)))

    def _add_items(self) -> None:
        self._fill(list(zip(self.pop_mark())))

    def _frozenset(self) -> None:
        self._make_set(frozenset, self.pop_mark())

    def _reduce(self) -> None:
        """Before protocol 4, a set is a call of its class."""
        make, args = self.stack[-2:]
        del self.stack[-2:]
        if (make is set or make is frozenset) and len(args) == 1:
            self._make_set(make, args[0])
        else:
            self.stack.append(make(*args))

    def _make_set(self, kind: type, members: list[object]) -> None:
        self.stack.append(kind(iter(())))  # A new one, which nothing else refers to.
        self._fill(list(zip(members)))

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        pickle.SETITEM[0]: _set_item,
        pickle.SETITEMS[0]: _set_items,
        pickle.ADDITEMS[0]: _add_items,
        pickle.FROZENSET[0]: _frozenset,
        pickle.REDUCE[0]: _reduce,
    }
