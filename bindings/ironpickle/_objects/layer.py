"""The base class of a model's parts."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy
from numpy.typing import ArrayLike, NDArray

from ironpickle import _native
from ironpickle._base import adapters, display
from ironpickle._base.display import Tree
from ironpickle._base.errors import Error
from ironpickle._base.stored_names import stored_as
from ironpickle._objects import classes, members
from ironpickle._objects.members import Members

Array: TypeAlias = NDArray[Any]

_MOST_LAYERS = 2000


class Layer(classes.Object):
    """A function from an array to an array, with parameters and children.

    Subclasses override `forward`, and C++ calls that override from any thread. Arrays share memory
    with the C++ tensors behind them.
    """

    __slots__ = ()
    __native_type__ = _native.stored_type(None, "ironpickle.Layer")

    @abc.abstractmethod
    def forward(self, x: Array) -> Array:
        """Computes the output. Call the layer itself to run its hooks too."""
        return _native.forward(self, x)

    def __call__(self, x: ArrayLike) -> Array:
        return _native.call(self, x)

    def __repr__(self) -> str:
        return display.as_text(self.__tree())

    def _repr_html_(self) -> str:
        return display.as_html(self.__tree())

    def __tree(self) -> Tree:
        with contextlib.suppress(Error, TypeError):  # A cereal type hides its fields.
            if _native.is_built(self):
                return _tree_of(self)
        return Tree(object.__repr__(self))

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


classes.adopt(Layer)


@stored_as("HookHandle")
@dataclasses.dataclass(frozen=True)
class HookHandle:
    """Removes the hook that gave it."""

    layer: Layer
    number: int

    def remove(self) -> None:
        _native.remove_hook(self.layer, self.number)


def _members_of(value: object) -> Members:
    """Parameters are found through layers, containers and the frameworks' modules and tensors.

    Other objects, such as an optimizer or a data set that a layer keeps, are no part of its state.
    """
    if type(value) in {dict, list, tuple}:  # There may be very many, and no adapter knows them.
        found = members.items_of(value)
    elif (values := adapters.values_of(value)) is not None:
        return [("", values if values.flags.writeable or values.flags.owndata else _frozen(values))]
    elif (named := adapters.members(value)) is not None:
        found = members.items_of(named)
    elif isinstance(value, Layer):
        found = members.items_of(members.attributes_of(value))
    else:
        found = members.items_of(value) if isinstance(value, dict | list | tuple) else []
    leads_on = {cls for cls in {type(one) for _, one in found} if _may_hold_parameters(cls)}
    return [pair for pair in found if type(pair[1]) in leads_on]


def _frozen(copy: Array) -> Array:
    """C++ asks the storage under an array whether it may write, so this hides that storage."""
    raw = copy.view(f"V{copy.itemsize}")
    return numpy.lib.stride_tricks.as_strided(raw, writeable=False).view(copy.dtype)


def _may_hold_parameters(cls: type) -> bool:
    return issubclass(cls, Layer | numpy.ndarray | dict | list | tuple) or bool(adapters.of(cls))


def _tree_of(
    layer: Any, label: str = "", shown: dict[int, object] | None = None, depth: int = 0
) -> Tree:
    shown = {} if shown is None else shown
    label += type(layer).__name__
    if id(layer) in shown:
        return Tree(f"{label} (as above)")
    if depth == display.DEEPEST or len(shown) > _MOST_LAYERS:
        return Tree(f"{label} …")
    shown[id(layer)] = layer
    children = layer.named_children()
    inner = tuple(f"{name}." for name, _ in children)
    own = [
        Tree(f"{name}  {array.dtype}{list(array.shape)}")
        for name, array in layer.named_parameters()
        if not name.startswith(inner)
    ]
    return Tree(
        label, own + [_tree_of(one, f"{name}: ", shown, depth + 1) for name, one in children]
    )


_native.upcalls.members_of = _members_of
