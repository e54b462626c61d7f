"""Undoes what an extra `forward` does to a layer's state, such as its running statistics."""

from collections.abc import Iterator
from typing import Any

from ironpickle._base.lazy_numpy import numpy
from ironpickle._objects import members
from ironpickle._objects.layer import Layer
from ironpickle._objects.layer_arrays import Member, members_of


class Rewind:
    """It covers arrays, C++ numbers, and the attributes of Python layers."""

    def __init__(self, layer: Layer, found: dict[str, Member], skipped: set[object]) -> None:
        self._layer, self._found = layer, found
        self._values = {
            name: one.array.copy() for name, one in found.items() if one.place not in skipped
        }
        self._attributes = [
            (vars(one), name, value)
            for one in _layers_in(layer)
            if members.attributes_of(one)
            for name, value in vars(one).items()
        ]

    def keep_changed(self) -> None:
        """Called after that `forward`, so that what `backward` goes on to change will stay."""
        self._attributes = [one for one in self._attributes if one[0].get(one[1]) is not one[2]]
        self._values = {
            name: self._values[name]
            for name, array in self._still_there()
            if array.tobytes() != self._values[name].tobytes()
        }

    def put_back(self) -> None:
        for attributes, name, value in self._attributes:
            attributes[name] = value
        for name, array in self._still_there():
            numpy.copyto(array, self._values[name])

    def _still_there(self) -> Iterator[tuple[str, Any]]:
        for name, (array, place, _) in members_of(self._layer)[0].items() if self._values else ():
            if name not in self._values or not array.flags.writeable:
                continue
            before = self._found[name]
            # A member may have come to refer to another, whose values must stay.
            is_another = place != before.place and any(
                numpy.may_share_memory(array, one.array) for one in self._found.values()
            )
            is_alike = (array.dtype, array.shape) == (before.array.dtype, before.array.shape)
            if is_alike and not is_another:
                yield name, array


def _layers_in(root: Layer) -> list[Any]:
    found, seen = [root], {id(root)}
    for layer in found:
        for _, child in Layer.named_children(layer):
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found
