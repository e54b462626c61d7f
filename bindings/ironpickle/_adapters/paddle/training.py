"""A layer of ours as a Paddle layer. `_objects/binding.py` has what it shares with torch's."""

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import paddle
from paddle.base.framework import EagerParamBase
from paddle.jit.sot.utils import no_eval_frame

from ironpickle._adapters.paddle import dense
from ironpickle._base.errors import Error
from ironpickle._base.lazy_numpy import Array
from ironpickle._base.stored_names import stored_as
from ironpickle._objects import binding
from ironpickle._objects.autograd import Call
from ironpickle._objects.chosen_members import Names
from ironpickle._objects.layer import Layer


class _Binding(binding.Binding):
    Tensor = paddle.Tensor

    def tensor_on(self, array: Array) -> paddle.Tensor:
        return dense.from_array(array, paddle.CPUPlace())

    def parameter_on(self, array: Array) -> paddle.Tensor:
        parameter = EagerParamBase(list(array.shape), dense.paddle_dtype(array))
        self.point_at(parameter, array)
        return parameter

    def point_at(self, tensor: Any, array: Array) -> None:
        tensor._set_impl(self.tensor_on(array))

    def view_of(self, tensor: Any) -> object:
        return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.strides

    def is_on_cpu(self, tensor: Any) -> bool:
        return bool(tensor.place.is_cpu_place())

    def is_local(self, tensor: Any) -> bool:
        return self.is_on_cpu(tensor) and tensor.is_dense()

    def needs_gradient(self, tensor: Any) -> bool:
        return not tensor.stop_gradient

    def child_of(self, part: Any, name: str) -> Any:
        if name not in part._sub_layers:
            part._sub_layers[name] = paddle.nn.Layer()
        return part._sub_layers[name]

    def was_assigned(self, part: Any, name: str) -> bool:
        return True

    def _joined(self, name: str, tensor: Any, array: Array) -> None:
        super()._joined(name, tensor, array)
        if not array.flags.c_contiguous:
            tensor.set_value = functools.partial(_set_strided_value, weakref.ref(tensor))


def _set_strided_value(tensor: "weakref.ref[Any]", value: Any) -> None:
    """Paddle writes row by row, even into a column-major matrix. So it checks and fills a copy."""
    own: Any = tensor()
    copy = paddle.empty(own.shape, own.dtype)
    copy.set_value(value)
    dense.as_array(own)[...] = dense.as_array(copy)


class _Source(paddle.autograd.PyLayer):  # type: ignore[misc]
    """Hands one tensor the gradient that `_Function` has found for it.

    `paddle.grad` fails in a PyLayer if it wants the gradients of only some of its inputs. So each
    PyLayer here has one input, and that of `_Function` is the sum of these zeros.
    """

    @staticmethod
    def forward(ctx: Any, take: Callable[[], paddle.Tensor], tensor: paddle.Tensor) -> Any:
        ctx.take = take
        return paddle.zeros([1], "float32")

    @staticmethod
    def backward(ctx: Any, unused: paddle.Tensor) -> Any:
        return ctx.take()


class _Function(paddle.autograd.PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, call: Call, given: Iterator[Any], found: dict[int, Any], zero: paddle.Tensor
    ) -> Any:
        """Paddle would take the tensors of a list for inputs, so they come in an iterator."""
        tensors = list(given)
        outputs = call.forward(tensors)
        ctx.call, ctx.found = call, found
        ctx.save_for_backward(*call.saved(tensors))
        ctx.mark_non_differentiable(*call.constants_in(outputs))
        # Paddle 3.0 crashes as it makes the zeros for an output that was not used.
        ctx.set_materialize_grads(False)
        ctx.outlines = [(one.shape, one.dtype) for one in outputs]
        return outputs

    @staticmethod
    def backward(ctx: Any, *given: paddle.Tensor | None) -> Any:
        gradients = [
            paddle.zeros(*outline).cpu() if one is None else one
            for one, outline in zip(given, ctx.outlines, strict=True)
        ]
        found = ctx.call.backward(ctx.saved_tensor(), gradients, paddle.is_grad_enabled())
        ctx.found.update(enumerate(found))
        return paddle.zeros([1], "float32")


def _run(call: Call, tensors: list[Any]) -> tuple[Any, ...]:
    found: dict[int, Any] = {}
    zeros = [
        _Source.apply(functools.partial(found.pop, at), tensor)
        for at, tensor in enumerate(tensors)
        if call.needed[at]
    ]
    if not zeros:
        return call.forward(tensors)
    outputs = _Function.apply(call, iter(tensors), found, paddle.add_n(zeros))
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    constants = {id(one) for one in call.constants_in(outputs)}
    return tuple(one if id(one) in constants else _guarded(one, call) for one in outputs)


def _guarded(output: paddle.Tensor, call: Call) -> paddle.Tensor:
    """`backward()` frees a PyLayer's context even with `retain_graph`, and then crashes on it."""
    alive, title = weakref.ref(call), call.title

    def require_context(gradient: paddle.Tensor) -> None:
        if alive() is None:
            raise Error(
                f"Paddle cannot run backward() through one call of {title} twice. Add the losses "
                "up and run it once, or use paddle.grad."
            )

    output.register_hook(require_context)
    return output.clone()  # So that the hook is not saved with it.


@stored_as("PaddleLayer")
class PaddleLayer(paddle.nn.Layer):  # type: ignore[misc]
    """What `paddle_layer` returns."""

    layer: Layer
    training = binding.training

    def __init__(self, layer: Layer, parameters: Names, buffers: Names) -> None:
        _require_dynamic_mode(layer)
        super().__init__()
        _Binding.bind(self, layer, parameters, buffers)

    @paddle.jit.not_to_static  # type: ignore[untyped-decorator]
    def forward(self, /, *inputs: Any, **keywords: Any) -> Any:
        return _forward(self, inputs, keywords)

    def extra_repr(self) -> str:
        return type(self.layer).__name__

    def _state_dict_impl(self, *args: Any, **keywords: Any) -> Any:
        _Binding(self).settle()
        return super()._state_dict_impl(*args, **keywords)

    def _apply(self, func: Any, *args: Any, **keywords: Any) -> None:
        """`to` and `float` come here. They are tried on a sample."""
        bound = _Binding(self)
        for dtype in {one.dtype for one in self.parameters()}:
            sample = func(paddle.zeros([1], dtype).cpu(), *args[:3])
            if sample.dtype != dtype or not bound.is_local(sample):
                bound.refuse_move()

    def __getstate__(self) -> dict[str, Any]:
        with dense.dynamic_mode():
            return _Binding.state_of(self, super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        with dense.dynamic_mode():
            _Binding.after_load(self)


@no_eval_frame  # type: ignore[untyped-decorator]
def _forward(module: PaddleLayer, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """`to_static`'s bytecode translator must call this between its graphs, and not enter it."""
    _require_dynamic_mode(module.layer)
    call = Call(_Binding(module), keywords, paddle.is_grad_enabled())
    return call.result_of(_run(call, call.tensors_for(inputs)))


def _require_dynamic_mode(layer: object) -> None:
    if not paddle.in_dynamic_mode():
        raise Error(
            f"{type(layer).__name__} cannot be a part of a static program. Run it in dynamic mode, "
            "and give to_static the model's other layers."
        )
