"""A layer of ours as a torch module. `_objects/binding.py` has what it shares with Paddle's."""

from collections.abc import Callable
from typing import Any, Self

import torch

from ironpickle._adapters.torch import memory
from ironpickle._base.errors import Error
from ironpickle._base.lazy_numpy import Array
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import stored_as
from ironpickle._objects import binding
from ironpickle._objects.autograd import Call
from ironpickle._objects.chosen_members import Names
from ironpickle._objects.layer import Layer


class _Binding(binding.Binding):
    Tensor = torch.Tensor

    def tensor_on(self, array: Array) -> torch.Tensor:
        return memory.from_array(array, {}, Loading(device="cpu"))

    def parameter_on(self, array: Array) -> torch.Tensor:
        with torch.inference_mode(False):
            return torch.nn.Parameter(self.tensor_on(array))

    def point_at(self, tensor: Any, array: Array) -> None:
        with torch.inference_mode(False):
            tensor.data = self.tensor_on(array)

    def view_of(self, tensor: Any) -> object:
        return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()

    def is_on_cpu(self, tensor: Any) -> bool:
        return bool(tensor.is_cpu)

    def is_local(self, tensor: Any) -> bool:
        return tensor.is_cpu and tensor.layout is torch.strided

    def needs_gradient(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad)

    def child_of(self, part: Any, name: str) -> Any:
        if name not in part._modules:
            part._modules[name] = TorchLayerPart()
        return part._modules[name]

    def was_assigned(self, part: Any, name: str) -> bool:
        table = part._parameters if name in part._parameters else part._buffers
        return vars(part).get("_assigned", {}).get(name) is table[name]


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: Call, *tensors: torch.Tensor) -> Any:
        outputs = call.forward(tensors)
        ctx.call = call
        ctx.save_for_backward(*call.saved(tensors))
        ctx.mark_non_differentiable(*call.constants_in(outputs))
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return None, *ctx.call.backward(ctx.saved_tensors, gradients, torch.is_grad_enabled())


@stored_as("TorchLayerPart")
class TorchLayerPart(torch.nn.Module):  # type: ignore[misc]
    """Holds the tensors whose names begin alike.

    It notes those that are assigned to it, which `torch.func.functional_call` does not do.
    """

    def register_parameter(self, name: str, param: torch.nn.Parameter | None) -> None:
        super().register_parameter(name, param)
        self.__dict__.setdefault("_assigned", {})[name] = param

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        super().register_buffer(name, tensor, persistent)
        self.__dict__.setdefault("_assigned", {})[name] = tensor


@stored_as("TorchLayer")
class TorchLayer(TorchLayerPart):
    """What `torch_module` returns."""

    layer: Layer
    training = binding.training

    def __init__(self, layer: Layer, parameters: Names, buffers: Names) -> None:
        super().__init__()
        _Binding.bind(self, layer, parameters, buffers)

    def forward(self, /, *inputs: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(_run)(self, inputs, keywords)
        return _run(self, inputs, keywords)

    def extra_repr(self) -> str:
        return type(self.layer).__name__

    def state_dict(self, *args: Any, **keywords: Any) -> Any:
        _Binding(self).settle()
        return super().state_dict(*args, **keywords)

    def _load_from_state_dict(self, *args: Any, **keywords: Any) -> None:
        _Binding(self).settle()
        super()._load_from_state_dict(*args, **keywords)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """`to`, `double`, `cuda` and `share_memory` come here. They are tried on a sample."""
        bound = _Binding(self)
        for dtype in {one.dtype for one in bound.shared.values()}:
            sample = fn(torch.zeros(1, dtype=dtype, device="cpu"))
            if sample.dtype != dtype or not sample.is_cpu or sample.is_shared():
                bound.refuse_move()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return _Binding.state_of(self, super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        _Binding.after_load(self)


def _run(module: TorchLayer, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if torch.jit.is_tracing():
        raise Error(
            f"{type(module.layer).__name__} cannot be a part of TorchScript. Trace the model's "
            "other modules, or use torch.compile."
        )
    bound = _Binding(module)
    call = Call(bound, keywords, torch.is_grad_enabled())
    if torch.is_autocast_enabled("cpu"):
        inputs = _without_autocast(inputs, bound)
    return call.result_of(_Function.apply(call, *call.tensors_for(inputs)))


def _without_autocast(inputs: tuple[Any, ...], bound: _Binding) -> tuple[Any, ...]:
    """A layer has one dtype, so it gets float32 unless it has a member of the narrow one."""
    narrow = torch.get_autocast_dtype("cpu")
    if any(one.dtype == narrow for one in bound.shared.values()):
        return inputs
    return tuple(
        one.float() if isinstance(one, torch.Tensor) and one.dtype == narrow else one
        for one in inputs
    )
