"""The base class of a model's parts."""

import abc
import contextlib
import dataclasses
import enum
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy
from numpy.typing import ArrayLike, NDArray

from ironpickle import _classes, _display, _native
from ironpickle._errors import Error

Array: TypeAlias = NDArray[Any]

_READABLE_KEYS = str, bytes, numbers.Number, numpy.generic, enum.Enum, tuple, type(None)


class Layer(_classes.Object):
    """A function from an array to an array, with parameters and children.

    Subclasses override `forward`, and C++ calls that override from any thread. Arrays share memory
    with the C++ tensors behind them.
    """

    __module__ = "ironpickle"
    __slots__ = ()
    __native_type__ = _native.stored_type(None, "ironpickle.Layer")

    @abc.abstractmethod
    def forward(self, x: Array) -> Array:
        """Computes the output. Call the layer itself to run its hooks too."""
        return _native.forward(self, x)

    def __call__(self, x: ArrayLike) -> Array:
        return _native.call(self, x)

    def __repr__(self) -> str:
        return _display.as_text(self.__tree())

    def _repr_html_(self) -> str:
        return _display.as_html(self.__tree())

    def __tree(self) -> _display.Tree:
        with contextlib.suppress(Error, TypeError):  # A cereal type hides its fields.
            if _native.is_built(self):
                return _display.layer_tree(self)
        return _display.Tree(object.__repr__(self))

    def named_parameters(self) -> list[tuple[str, Array]]:
        """Each array here and in the descendants, in C++ fields and Python attributes, once."""
        return _native.named_parameters(self)

    def named_children(self) -> list[tuple[str, "Layer"]]:
        """Each direct child, once."""
        return _native.named_children(self)

    def state_dict(self) -> dict[str, Array]:
        """The parameters under all of their names. They share memory with the layer."""
        return _native.state_dict(self)

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Copies values into the parameters, or raises SchemaError and changes nothing."""
        _native.load_state_dict(self, state)

    def register_forward_pre_hook(self, hook: Callable[[Any, Array], Array | None]) -> "HookHandle":
        """Calls `hook(layer, x)` before `forward`. A result other than None replaces the input."""
        return HookHandle(self, _native.add_pre_hook(self, hook))

    def register_forward_hook(
        self, hook: Callable[[Any, Array, Array], Array | None]
    ) -> "HookHandle":
        """Calls `hook(layer, x, y)` after `forward`. A result other than None replaces `y`."""
        return HookHandle(self, _native.add_hook(self, hook))


_classes.adopt(Layer)


@dataclasses.dataclass(frozen=True)
class HookHandle:
    """Removes the hook that gave it."""

    __module__ = "ironpickle._rebuild"

    layer: Layer
    number: int

    def remove(self) -> None:
        _native.remove_hook(self.layer, self.number)


def python_members(layer: Layer) -> list[tuple[str, Array | Layer]]:
    """The arrays and layers in a layer's attributes and slots, also in lists, tuples and dicts."""
    state = object.__getstate__(layer)
    parts = state if isinstance(state, tuple) else (state,)
    return [member for part in parts for member in _members_in("", part, ())]


def _members_in(
    prefix: str, value: object, enclosing: tuple[int, ...]
) -> Iterator[tuple[str, Array | Layer]]:
    if isinstance(value, numpy.ndarray | Layer):
        yield prefix[:-1], value
    elif isinstance(value, dict | list | tuple) and id(value) not in enclosing:
        for key, item in named_items(value):
            yield from _members_in(f"{prefix}{key}.", item, (*enclosing, id(value)))


def named_items(container: Any) -> Iterable[tuple[object, object]]:
    """Of a dict, a list or a tuple, by the names that state dicts and files have in common."""
    if isinstance(container, dict):
        return [
            (key if isinstance(key, _READABLE_KEYS) else f"#{index}", value)
            for index, (key, value) in enumerate(container.items())
        ]
    return zip(getattr(container, "_fields", range(len(container))), container, strict=False)
