"""Sparse tensors, as dense values and indices. Paddle's kernels trust indices, so we check them."""

import math
from typing import Any

import numpy
import paddle
from numpy.typing import NDArray
from paddle.base import core

from ironpickle._adapters.paddle import dense


def split(tensor: paddle.Tensor) -> tuple[paddle.Tensor, dict[str, Any]]:
    if tensor.is_selected_rows():  # The gradient of a sparse embedding.
        values = tensor._get_tensor_from_selected_rows()
        shape = [tensor.get_selected_rows().height(), *values.shape[1:]]
        return values, {"layout": "rows", "shape": shape, "rows": tensor.rows()}
    details: dict[str, Any] = {"shape": list(tensor.shape)}
    if tensor.is_sparse_coo():
        details |= {"layout": "coo", "indices": tensor.indices(), "sorted": tensor.is_coalesced()}
    else:
        details |= {"layout": "csr", "crows": tensor.crows(), "cols": tensor.cols()}
    return tensor.detach().values(), details


def join(values: paddle.Tensor, details: dict[str, Any]) -> paddle.Tensor:
    shape = [int(size) for size in details["shape"]]
    _require(min(shape) >= 0)
    return _JOINERS[details["layout"]](values, shape, details)


def _join_coo(values: paddle.Tensor, shape: list[int], details: dict[str, Any]) -> paddle.Tensor:
    indices = _integers(details["indices"], dimensions=2)
    axes, count = indices.shape
    _require(0 < axes <= len(shape) and values.shape == [count, *shape[axes:]])
    _require(all(map(_lie_below, indices, shape)))
    tensor = paddle._C_ops.sparse_sparse_coo_tensor(values, details["indices"], shape)
    # Only this sets the flag. Paddle sets it on some gradients that it would change, though.
    if details["sorted"] and count and numpy.array_equal(numpy.unique(indices, axis=1), indices):
        return tensor.coalesce()
    return tensor


def _join_csr(values: paddle.Tensor, shape: list[int], details: dict[str, Any]) -> paddle.Tensor:
    crows, cols = (_integers(details[name], dimensions=1) for name in ("crows", "cols"))
    _require(len(shape) in (2, 3) and crows.dtype == cols.dtype and _lie_below(cols, shape[-1]))
    starts = crows.reshape(math.prod(shape[:-2]), shape[-2] + 1)
    _require(not starts[:, 0].any() and (starts[:, 1:] >= starts[:, :-1]).all())
    _require(values.shape == [len(cols)] == [sum(starts[:, -1].tolist())])
    make: Any = core.eager.sparse_csr_tensor  # The public one moves it to the default device.
    return make(details["crows"], details["cols"], values, shape, True)


def _join_rows(values: paddle.Tensor, shape: list[int], details: dict[str, Any]) -> paddle.Tensor:
    rows = details["rows"]
    _require(values.shape == [len(rows), *shape[1:]] and _lie_below(numpy.array(rows), shape[0]))
    kinds = core.VarDesc.VarType
    tensor = paddle.Tensor(kinds.FP32, [], "", kinds.SELECTED_ROWS, False)
    selected = tensor.get_selected_rows()
    selected.set_height(shape[0])
    selected.set_rows(rows)
    selected.get_tensor()._share_data_with(values.contiguous().get_tensor())
    return tensor


_JOINERS = {"coo": _join_coo, "csr": _join_csr, "rows": _join_rows}


def _integers(indices: paddle.Tensor, dimensions: int) -> NDArray[Any]:
    _require(dense.is_allocated(indices))
    _require(indices.dtype in (paddle.int32, paddle.int64) and indices.ndim == dimensions)
    _require(0 in indices.shape or indices.is_contiguous())
    return dense.as_array(indices)


def _lie_below(indices: NDArray[Any], size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("its indices do not fit its shape and its values")
