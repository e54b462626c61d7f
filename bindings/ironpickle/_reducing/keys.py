"""Finds the keys that an unpickler would hash before they are whole.

Take a node whose hash is that of its name, and that is in its neighbour's set of neighbours. The
unpickler fills that set while it still reads the node's state, so the node has no name yet. The
same goes for an instance that is a key among its own class's attributes or globals: the class has
no `__hash__` yet. Such a message is loaded by `_messages/late_keys.py`.
"""

from typing import Any

from ironpickle import _native
from ironpickle._reducing import plans


def has_early_keys(keyed: dict[int, tuple[object, int]], pickler: Any) -> bool:
    """`keyed` has, by id, each written object whose hash is Python code, and its scope."""
    if _native.has_key_cycle(keyed):
        return True
    in_classes = {key for key, (_, scope) in keyed.items() if scope & plans.IN_CLASS}
    if not in_classes:
        return False
    written = (obj for _, obj in pickler.memo.copy().values())
    keys = [key for one in written for key in _keys_of(one)]
    for key in keys:
        if id(key) in in_classes:
            return True
        if issubclass(type(key), tuple):
            keys += key
    return False


def _keys_of(obj: Any) -> Any:
    base: Any = next((it for it in (dict, set, frozenset) if issubclass(type(obj), it)), None)
    return base.__iter__(obj) if base else ()
