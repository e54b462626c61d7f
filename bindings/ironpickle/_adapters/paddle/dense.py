"""Dense tensors as NumPy arrays on the same memory, and back."""

import contextlib
from typing import Any

import ml_dtypes
import numpy
import paddle
from numpy.typing import NDArray
from paddle.base import core, framework

from ironpickle import _native
from ironpickle._adapters.paddle import places

_DTYPES = {
    name.lower(): dtype
    for name, dtype in paddle.dtype.__members__.items()
    if name not in ("UNDEFINED", "ALL_DTYPE", "PSTRING")
}


def dynamic_mode() -> Any:
    """After `paddle.enable_static`, making a tensor would crash the process."""
    return contextlib.nullcontext() if paddle.in_dynamic_mode() else paddle.base.dygraph.guard()


def paddle_dtype(array: NDArray[Any]) -> Any:
    if not array.dtype.isnative:
        raise ValueError("the bytes are in a foreign order")
    return _DTYPES[array.dtype.name]


def unallocated(dtype: Any, shape: list[int], name: str = "") -> paddle.Tensor:
    if min(shape, default=0) < -1:
        raise ValueError("its shape is negative")
    kind = core.VarDesc.VarType.DENSE_TENSOR
    return paddle.Tensor(framework.convert_to_proto_type(dtype), shape, name, kind, False)


def no_values(tensor: paddle.Tensor, shape: list[int]) -> NDArray[Any]:
    name = tensor.dtype.name.lower()
    return numpy.empty(shape, getattr(ml_dtypes, name, name if name in _DTYPES else "float32"))


def is_allocated(tensor: paddle.Tensor) -> bool:
    return bool(tensor.is_dense() and tensor._is_dense_tensor_hold_allocation())


def as_array(tensor: paddle.Tensor) -> NDArray[Any]:
    if 0 in tensor.shape:
        return no_values(tensor, tensor.shape)
    values = tensor.detach()
    array = _native.as_array(values if values.place.is_cpu_place() else values.cpu())
    # Before 3.3, Paddle's DLPack calls these integers.
    is_narrow = tensor.dtype.name.startswith("FLOAT8")
    return array.view(getattr(ml_dtypes, tensor.dtype.name.lower())) if is_narrow else array


def from_array(array: NDArray[Any], place: Any) -> paddle.Tensor:
    """On the CPU it shares even read-only memory, which the user has then asked for."""
    dtype = paddle_dtype(array)
    if not array.flags.aligned or any(step < 0 or step % array.itemsize for step in array.strides):
        array = array.copy()
    if array.size == 0:
        tensor = paddle._C_ops.empty(array.shape, dtype, paddle.CPUPlace())
    elif hasattr(ml_dtypes, array.dtype.name):  # Not every Paddle imports these.
        tensor = paddle.from_dlpack(_native.lend_array(array.view(f"i{array.itemsize}")))
        tensor = tensor.view(dtype)
    else:
        tensor = paddle.from_dlpack(_native.lend_array(array))
    is_cpu = places.name_of(place) == "cpu"  # Paddle 3.0's `CPUPlace` has no `is_cpu_place`.
    return tensor if is_cpu else tensor.contiguous()._copy_to(place, True)
