"""Tensors and parameters: their values, and all that Paddle keeps beside those."""

from typing import Any

import paddle
from numpy.typing import NDArray
from paddle.base.framework import EagerParamBase
from paddle.regularizer import L1Decay, L2Decay

from ironpickle._adapters.paddle import dense, gradient_hooks, namesakes, places, sparse
from ironpickle._base.errors import CorruptError, IncompatibleError, SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder, then
from ironpickle._reducing.session import Session, Weight

# What a `ParamAttr` sets. These are plain data, so that a state dict needs no trust.
_OPTIONS = "optimize_attr", "do_model_average", "need_clip", "is_distributed", "_is_param"
_DECAYS = {"L1Decay": L1Decay, "L2Decay": L2Decay}
_NONE_AT_FIRST = "regularizer", "_init_func", "_init_op_creator"
# What means something in this process only. The first is `to_static`'s, the second `training.py`'s.
_LOCAL = "__tensor_id__", "set_value", gradient_hooks.PROBES


def values_of(tensor: Any) -> NDArray[Any] | None:
    if type(tensor) is paddle.pir.Value or not isinstance(tensor, paddle.Tensor):
        return None
    with dense.dynamic_mode():
        values = tensor.to_dense() if tensor.is_sparse() else tensor
        if not dense.is_allocated(values):
            return None
        array = dense.as_array(values)
    array.flags.writeable = values is tensor and tensor.place.is_cpu_place()
    return array


def reduce_tensor(tensor: paddle.Tensor, session: Session) -> Any:
    with dense.dynamic_mode():
        array, details = _split(tensor)
        hooks = {} if _is_plain_parameter(tensor, session) else gradient_hooks.of(tensor)
    attributes = {
        name: value
        for name, value in vars(tensor).items()
        if name not in _LOCAL and not (value is None and name in _NONE_AT_FIRST)
    }
    if isinstance(tensor, EagerParamBase):
        details["parameter"] = _take_options(attributes)
    if type(tensor) in (paddle.Tensor, EagerParamBase):
        reduced = made("paddle.tensor", Weight(array), details)
    else:
        reduced = made("paddle.subclass", type(tensor), Weight(array), details)
    if hooks:
        return then(reduced, "paddle.hooks", attributes, hooks)
    return then(reduced, "attributes", attributes) if attributes else reduced


def _is_plain_parameter(tensor: paddle.Tensor, session: Session) -> bool:
    """A state dict holds the parameters themselves, and its file must hold no code."""
    return session.destination.is_plain and isinstance(tensor, EagerParamBase)


def _split(tensor: paddle.Tensor) -> tuple[NDArray[Any], dict[str, Any]]:
    details: dict[str, Any] = {"name": tensor.name}
    if not tensor.stop_gradient:
        details["requires_grad"] = True
    if tensor.persistable:
        details["persistable"] = True
    if (grad := tensor._grad_ivar()) is not None:
        grad.name = f"{tensor.name}@GRAD"  # Or Paddle makes up a new one each time.
        details["grad"] = grad

    values = tensor
    if tensor.is_sparse() or tensor.is_selected_rows():
        values, details["sparse"] = sparse.split(tensor)
    elif tensor.is_dist() or not tensor.is_dense():
        raise SaveError(
            "cannot save a Paddle tensor, because it is distributed or has been cleared. Send an "
            "ordinary one, such as paddle.distributed.unshard_dtensor gives."
        )
    if not dense.is_allocated(values):
        return dense.no_values(values, [0]), details | {"unallocated": list(values.shape)}
    if not values.place.is_cpu_place():
        details["device"] = places.name_of(values.place)
    return dense.as_array(values), details


def _take_options(attributes: dict[str, Any]) -> dict[str, Any]:
    options = {name: attributes.pop(name) for name in _OPTIONS if name in attributes}
    if type(attributes.get("regularizer")) in _DECAYS.values():
        decay = attributes.pop("regularizer")
        options["regularizer"] = [type(decay).__name__, decay._coeff]
    return options


@rebuilder("paddle.tensor", takes_loading=True)
def _rebuild_tensor(
    loading: Loading, array: NDArray[Any], details: dict[str, Any]
) -> paddle.Tensor:
    return _rebuild_as(loading, None, array, details)


@rebuilder("paddle.subclass", takes_loading=True)
def _rebuild_as(
    loading: Loading, cls: Any, array: NDArray[Any], details: dict[str, Any]
) -> paddle.Tensor:
    namesakes.keep_apart()
    try:
        with dense.dynamic_mode():
            tensor = _holding(_values(loading, array, details), cls, details.get("parameter"))
            if "grad" in details:
                _set_grad(tensor, details["grad"])
        tensor.name = str(details["name"])
        tensor.stop_gradient = not details.get("requires_grad")
        tensor.persistable = bool(details.get("persistable"))
    except (IncompatibleError, MemoryError):
        raise
    except Exception as error:  # Paddle's own checks raise many kinds.
        raise CorruptError(
            f"a Paddle tensor cannot be built from what was stored: {error!r}. Save it again."
        ) from error
    return tensor


def _values(loading: Loading, array: NDArray[Any], details: dict[str, Any]) -> paddle.Tensor:
    if "unallocated" in details:  # An LSTM's dropout state, or a parameter under `LazyGuard`.
        return dense.unallocated(dense.paddle_dtype(array), list(details["unallocated"]))
    values = dense.from_array(array, places.find(loading, details.get("device", "cpu")))
    return sparse.join(values, details["sparse"]) if "sparse" in details else values


def _holding(values: paddle.Tensor, cls: Any, options: dict[str, Any] | None) -> paddle.Tensor:
    """A new leaf on these values. No `__init__` of a subclass runs."""
    base = paddle.Tensor if options is None else EagerParamBase
    tensor = base.__new__(cls or base)
    if options is None:
        base.__init__(tensor)
    else:
        base.__init__(tensor, [], "float32")
        vars(tensor).update({name: options[name] for name in _OPTIONS if name in options})
        if "regularizer" in options:
            decay, coefficient = options["regularizer"]
            tensor.regularizer = _DECAYS[decay](coefficient)
    tensor._set_impl(values)
    return tensor


def _set_grad(tensor: paddle.Tensor, grad: paddle.Tensor) -> None:
    shape = grad.shape
    if grad.is_selected_rows():
        shape = [grad.get_selected_rows().height(), *shape[1:]]
    # Mixed precision can keep a gradient in a wider type.
    if shape != tensor.shape or grad.dtype not in (tensor.dtype, paddle.float32):
        raise ValueError("its gradient has another shape or dtype")
    tensor.stop_gradient = False
    tensor.grad = grad
