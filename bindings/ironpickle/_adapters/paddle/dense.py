"""Dense tensors as NumPy arrays on the same memory, and back."""

from typing import Any

import ml_dtypes
import numpy
import paddle
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ironpickle import _native

_DTYPES = {
    name.lower(): dtype
    for name, dtype in paddle.dtype.__members__.items()
    if name not in ("UNDEFINED", "ALL_DTYPE", "PSTRING")
}


def paddle_dtype(array: NDArray[Any]) -> Any:
    if not array.dtype.isnative:
        raise ValueError("the bytes are in a foreign order")
    return _DTYPES[array.dtype.name]


def no_values(tensor: paddle.Tensor, shape: list[int]) -> NDArray[Any]:
    name = tensor.dtype.name.lower()
    return numpy.empty(shape, getattr(ml_dtypes, name, name if name in _DTYPES else "float32"))


def as_array(tensor: paddle.Tensor) -> NDArray[Any]:
    if 0 in tensor.shape:
        return no_values(tensor, tensor.shape)
    values = tensor.detach()
    return _native.as_array(values if values.place.is_cpu_place() else values.cpu())


def from_array(array: NDArray[Any], place: Any) -> paddle.Tensor:
    """On the CPU it shares even read-only memory, which the user has then asked for."""
    dtype = paddle_dtype(array)
    if array.size == 0:
        tensor = paddle._C_ops.empty(array.shape, dtype, paddle.CPUPlace())
    else:
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            array = array.copy()
        strides = [stride // array.itemsize for stride in array.strides]
        last = sum((size - 1) * stride for size, stride in zip(array.shape, strides, strict=True))
        # NumPy exports neither bfloat16 nor float8, so every dtype crosses as bytes.
        first = array[(*[slice(1)] * array.ndim, ...)].reshape(1).view("uint8")
        extent = paddle.from_dlpack(as_strided(first, [(last + 1) * array.itemsize], [1]))
        tensor = extent.view(dtype).as_strided(list(array.shape), strides)
    return tensor if place.is_cpu_place() else tensor.contiguous()._copy_to(place, True)
