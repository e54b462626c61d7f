"""What a Python value holds, by name. The walk in `core/value/member_graph.hpp` asks for it."""

import copyreg
import enum
import numbers
from collections.abc import Callable
from typing import Any, TypeAlias

from ironpickle import _native
from ironpickle._base.errors import OptionalStep
from ironpickle._base.lazy_numpy import if_imported

Members: TypeAlias = list[tuple[str, Any]]

_ATOMS = frozenset([type(None), bool, int, float, str, bytes])
_READABLE_KEYS: Any = str, bytes, numbers.Number, enum.Enum, tuple, type(None)


def items_of(container: Any) -> Members:
    """Of a list or a tuple by index, of a named tuple by field, and of a dict by key."""
    if isinstance(container, dict):
        return by_key(pairs_of(container))
    if _ATOMS.issuperset(map(type, container)):
        return []
    pairs = zip(getattr(type(container), "_fields", range(len(container))), container, strict=False)
    return [(str(name), item) for name, item in pairs if type(item) not in _ATOMS]


def pairs_of(table: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """Empty, with no copy made, for a table such as a vocabulary, which leads to no tensor."""
    return [] if _ATOMS.issuperset(map(type, table.values())) else list(table.items())


def by_key(pairs: list[tuple[Any, Any]], key_of: Callable[[Any], Any] = lambda key: key) -> Members:
    return [
        (key if type(key) is str else _name_of(key_of(key), index), value)
        for index, (key, value) in enumerate(pairs)
        if type(value) not in _ATOMS
    ]


def _name_of(key: object, index: int) -> str:
    """A key that does not print, or not the same in every process, is named by its position."""
    with OptionalStep():
        if isinstance(key, (*_READABLE_KEYS, if_imported.generic)):
            return f"{key}"
    return f"#{index}"


def attributes_of(obj: object) -> dict[str, Any]:
    """Those in its `__dict__` and in its slots."""
    if _native.is_native(obj) and not _native.has_python_half(obj):
        return {}  # Asking for its `__dict__` would give it one.
    slots = copyreg._slotnames(type(obj))  # type: ignore[attr-defined]
    return {**getattr(obj, "__dict__", {}), **{name: getattr(obj, name, None) for name in slots}}
