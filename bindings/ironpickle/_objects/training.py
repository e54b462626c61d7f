"""A layer as a module of PyTorch or Paddle. `binding.py` and `autograd.py` have how it works."""

from collections.abc import Iterable
from typing import Any

from ironpickle._base import adapters
from ironpickle._base.stored_names import public
from ironpickle._objects.layer import Layer


@public
def torch_module(
    layer: Layer, *, parameters: Iterable[str] | None = None, buffers: Iterable[str] = ()
) -> Any:
    """A `torch.nn.Module` that calls the layer, and whose gradients come from its `backward`.

    Its parameters are on the layer's own memory. They are all the floating-point arrays that are
    not among the `buffers`, or else those that `parameters` names. Its `layer` is the layer.
    """
    return adapters.load("torch").TorchLayer(layer, parameters, buffers)


@public
def paddle_layer(
    layer: Layer, *, parameters: Iterable[str] | None = None, buffers: Iterable[str] = ()
) -> Any:
    """A `paddle.nn.Layer` that calls the layer. In all else it is as `torch_module`."""
    return adapters.load("paddle").PaddleLayer(layer, parameters, buffers)
