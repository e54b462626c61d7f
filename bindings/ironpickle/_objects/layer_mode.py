"""Python's part in a change of mode. `core/model/layer_mode.hpp` has the walk that asks for it."""

from typing import Any

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._objects import members
from ironpickle._objects.layer import Layer
from ironpickle._objects.members import Members

_CONTAINERS = dict, list, tuple


def _members_of(value: Any) -> Members:
    """A framework's module sets the mode of its own parts, so it leads only to layers of ours."""
    if isinstance(value, Layer) or not _is_module(value):
        return _held_by(value)
    layers, seen, pending = [], {id(value): value}, [value]
    while pending:
        for name, one in _held_by(pending.pop()):
            if isinstance(one, Layer):
                layers.append((name, one))
            elif id(one) not in seen:
                seen[id(one)] = one
                pending.append(one)
    return layers


def _held_by(value: Any) -> Members:
    if isinstance(value, Layer) or _is_module(value):
        found = members.items_of(members.attributes_of(value))
    else:
        found = members.items_of(value) if isinstance(value, _CONTAINERS) else []
    return [
        pair for pair in found if isinstance(pair[1], (Layer, *_CONTAINERS)) or _is_module(pair[1])
    ]


def _is_module(value: object) -> bool:
    return type(value) not in _CONTAINERS and adapters.members(value) is not None


def _set_mode(value: Any, training: bool) -> None:
    """A layer's `train` is not called: a subclass may have one that runs its training loop."""
    if not isinstance(value, Layer):
        adapters.set_mode(value, training)
        return
    own = members.attributes_of(value).get("training", getattr(type(value), "training", None))
    if own is (not training):
        object.__setattr__(value, "training", training)


_native.upcalls.mode_members_of, _native.upcalls.set_mode = _members_of, _set_mode
