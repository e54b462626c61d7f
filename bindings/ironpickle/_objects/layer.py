"""The base class of a model's parts."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self, cast

from ironpickle import _native
from ironpickle._base import adapters, display
from ironpickle._base.display import Tree
from ironpickle._base.errors import Error
from ironpickle._base.lazy_numpy import Array, if_imported, numpy
from ironpickle._base.stored_names import public, stored_as
from ironpickle._objects import classes, gradients, members, yielding
from ironpickle._objects.members import Members

_MOST_LAYERS = 2000


def _is_training(layer: "Layer") -> bool:
    """Whether it is in training mode, as a new layer is. `train` and `eval` change that."""
    return not _native.is_built(layer) or _native.is_training(layer)


def _follow_flag(layer: "Layer", flag: object) -> None:
    """After `layer.training = False`, the layer's C++ code must agree."""
    if isinstance(flag, bool) and _native.is_built(layer) and flag != _native.is_training(layer):
        _native.set_own_mode(layer, flag)


@public
class Layer(classes.Object):
    """A function of arrays, with parameters and children.

    Subclasses override `forward`, and C++ calls that override from any thread. Arrays share memory
    with the C++ tensors behind them.
    """

    __slots__ = ()
    __native_type__ = _native.stored_type(None, "ironpickle.Layer")

    training = cast(bool, yielding.Yielding(property(_is_training), _follow_flag))
    """Whether it is in training mode. Assigning a bool sets the mode of this layer alone."""

    @abc.abstractmethod
    def forward(self, /, *inputs: Any, **keywords: Any) -> Any:
        """Computes an array, or a tuple of them. Call the layer itself to run its hooks too."""
        return _native.forward(self, *inputs, **keywords)

    def __call__(self, /, *inputs: "numpy.typing.ArrayLike | None", **keywords: Any) -> Any:
        """Runs the hooks around `forward`. The inputs become arrays, and keywords pass as they are.

        A lone `x=` is the input, whatever `forward` calls that.
        """
        if not inputs and keywords.keys() == {"x"}:
            inputs = (keywords.pop("x"),)
        return _native.call(self, inputs, keywords)

    @yielding.method
    def backward(self, /, *inputs_and_gradient: Any, **keywords: Any) -> Any:
        """Gets the inputs and then the output's gradient, and returns the gradient of the input.

        For several outputs that last argument is a tuple, and for several inputs the result is. A
        trainable layer overrides it, and adds to `gradient_of` each of its parameters.
        """
        return gradients.native_backward(None, self, *inputs_and_gradient, **keywords)

    @yielding.method
    def gradient_of(self, member: Any) -> Array:
        """Where `backward` adds a parameter's gradient: `self.gradient_of(self.w)[...] += ...`.

        It is zeros at the start of a backward pass. A single C++ number is given by its name.
        """
        return gradients.gradient_of(self, member)

    @yielding.method
    def train(self, mode: bool = True) -> Self:
        """Sets `training` here and in the descendants, with their PyTorch and Paddle modules."""
        if not isinstance(mode, bool | if_imported.bool_):
            raise TypeError(f"the mode is True or False, and not a {type(mode).__name__}.")
        _native.train(self, bool(mode))
        return self

    @yielding.method
    def eval(self) -> Self:
        """Leaves training mode, as `train(False)` does."""
        _native.train(self, False)
        return self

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

    def load_state_dict(self, state: Mapping[str, "numpy.typing.ArrayLike"]) -> None:
        """Copies values into the parameters, or raises SchemaError and changes nothing."""
        _native.load_state_dict(self, state)

    def register_forward_pre_hook(self, hook: Callable[[Any, Any], Any]) -> "HookHandle":
        """Calls `hook(layer, x)` before `forward`. A result other than None replaces `x`.

        `x` is the input, or a tuple if there is any other number of them.
        """
        return HookHandle(self, _native.add_pre_hook(self, hook))

    def register_forward_hook(self, hook: Callable[[Any, Any, Any], Any]) -> "HookHandle":
        """Calls `hook(layer, x, y)` after `forward`. A result other than None replaces `y`."""
        return HookHandle(self, _native.add_hook(self, hook))


classes.adopt(Layer)


@stored_as("HookHandle")
@dataclasses.dataclass(frozen=True)
class HookHandle:
    """What registering a hook returns, with which to remove that hook."""

    layer: Layer
    number: int

    def remove(self) -> None:
        """Does nothing if the hook has already been removed."""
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
    return issubclass(cls, Layer | if_imported.ndarray | dict | list | tuple) or bool(
        adapters.of(cls)
    )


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
