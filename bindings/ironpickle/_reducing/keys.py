"""Finds the keys that an unpickler would hash before they are whole.

Take a node whose hash is that of its name, and that is in its neighbour's set of neighbours. The
unpickler fills that set while it still reads the node's state, so the node has no name yet. The
same goes for an instance that is a key among its own class's attributes or globals: the class has
no `__hash__` yet. Such a message is loaded by `_messages/late_keys.py`.
"""

import functools
import types
from typing import Any

from ironpickle import _native
from ironpickle._reducing import plans


def has_early_keys(keyed: dict[int, tuple[object, int]], pickler: Any) -> bool:
    """`keyed` has, by id, each written object whose hash is Python code, and its scope."""
    if _native.has_key_cycle(keyed, pickler.memo):
        return True
    in_classes = {key for key, (_, scope) in keyed.items() if scope & plans.IN_CLASS}
    if not in_classes:
        return False
    memo = pickler.memo.copy()
    # The memo numbers an instance as it is made, and a class's state, a tuple, as it ends.
    ends: dict[int, int] = {
        id(method): number
        for number, state in memo.values()
        if type(state) is tuple and len(state) > 2 and type(state[0]) is str
        if state[0] == "class.state"
        for method in state[2].values()
        if type(method) in (types.FunctionType, property)
    }

    @functools.cache
    def end_of(cls: Any) -> int:
        return max(ends.get(id(one), 0) for base in cls.__mro__ for one in vars(base).values())

    keys = [key for _, one in memo.values() for key in _keys_of(one)]
    for key in keys:
        if id(key) in in_classes and memo.get(id(key), (0,))[0] < end_of(key.__class__):
            return True
        if issubclass(type(key), tuple):
            keys += key
    return False


def _keys_of(obj: Any) -> Any:
    base: Any = next((it for it in (dict, set, frozenset) if issubclass(type(obj), it)), None)
    return base.__iter__(obj) if base else ()
