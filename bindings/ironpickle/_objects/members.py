"""What a Python value holds, by name. The walk in `core/value/member_graph.hpp` asks for it."""

import enum
import numbers
import types
from typing import Any, TypeAlias

import numpy

from ironpickle import _native

Members: TypeAlias = list[tuple[str, Any]]

ATOMS = frozenset([type(None), bool, int, float, str, bytes])
_READABLE_KEYS: Any = str, bytes, numbers.Number, numpy.generic, enum.Enum, tuple, type(None)


def items_of(container: Any) -> Members:
    """Of a list or a tuple by index, of a named tuple by field, and of a dict by key."""
    if isinstance(container, dict):
        return by_key(list(container.items()))
    names = getattr(container, "_fields", range(len(container)))
    pairs = zip(names, container, strict=False)
    return [(str(name), item) for name, item in pairs if type(item) not in ATOMS]


def by_key(pairs: list[tuple[Any, Any]]) -> Members:
    """A key that does not print the same in every process is named by its position."""
    return [
        (f"{key}" if isinstance(key, _READABLE_KEYS) else f"#{index}", value)
        for index, (key, value) in enumerate(pairs)
        if type(value) not in ATOMS
    ]


def attributes_of(obj: object) -> dict[str, Any]:
    """Those in its `__dict__` and in its slots."""
    if _native.is_native(obj) and not _native.has_python_half(obj):
        return {}  # Asking for its `__dict__` would give it one.
    slots = {
        name: getattr(obj, name, None)
        for base in type(obj).__mro__
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if type(slot) is types.MemberDescriptorType
    }
    return {**getattr(obj, "__dict__", {}), **slots}
