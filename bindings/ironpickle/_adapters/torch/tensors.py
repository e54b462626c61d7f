"""Tensors and parameters: their flags, gradients, sparse layouts, attributes and hooks."""

from typing import Any

import torch
from numpy.typing import NDArray

from ironpickle._adapters.torch import devices, hooks, memory, mirrors
from ironpickle._base.adapters import Remote
from ironpickle._base.errors import CorruptError, Error, IncompatibleError, SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder, set_attributes, then
from ironpickle._reducing.dispatch import Reducer, pickles_itself
from ironpickle._reducing.session import Session, Weight

_HAS_GRAD_DTYPE = hasattr(torch.Tensor, "grad_dtype")  # Since torch 2.10.
_CAN_IGNORE_PINNING = torch.__version__ >= (2, 8)
_INDICES = {
    "sparse_coo": ["_indices"],
    "sparse_csr": ["crow_indices", "col_indices"],
    "sparse_bsr": ["crow_indices", "col_indices"],
    "sparse_csc": ["ccol_indices", "row_indices"],
    "sparse_bsc": ["ccol_indices", "row_indices"],
}


def reducer_for(cls: Any) -> Reducer | None:
    if cls is torch.UntypedStorage:
        return memory.reduce_storage
    if not issubclass(cls, torch.Tensor):
        return None
    base = torch.nn.Parameter if issubclass(cls, torch.nn.Parameter) else torch.Tensor
    if cls is base:
        return _reduce_tensor
    if pickles_itself(cls, base):
        return None
    return devices.reduce_wrapper if _wraps_others(cls) else _reduce_subclass


def _wraps_others(cls: Any) -> bool:
    return cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def remote(tensor: Any, session: Session) -> Remote | None:
    if not isinstance(tensor, torch.Tensor) or _wraps_others(type(tensor)):
        return None
    if tensor.is_meta or tensor.is_quantized or tensor.is_nested or tensor.layout != torch.strided:
        return None
    if tensor.device.type in memory.OPAQUE:
        return mirrors.Opaque(tensor)
    return mirrors.Mirrored(tensor, mirrors.of(session)) if _needs_mirror(tensor) else None


def _needs_mirror(dense: torch.Tensor) -> bool:
    return not dense.is_cpu or memory.is_misaligned(dense)


def values_of(tensor: object) -> NDArray[Any] | None:
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta or tensor.is_nested:
        return None
    if torch.nn.parameter.is_lazy(tensor):
        return None
    own = tensor.data
    copies = mirrors.Mirrors()
    copies.wait_for(own.device)
    values = own.dequantize() if own.is_quantized else own.to_dense()
    values = values.resolve_conj().resolve_neg()  # Each returns its input if it can.
    if _wraps_others(type(values)) or values.device.type in memory.OPAQUE:
        values = values.cpu()
    elif _needs_mirror(values):
        values = mirrors.Mirrored(values, copies).read()
    array = memory.to_array(values, {})
    array.flags.writeable = values is own
    return array


def _reduce_tensor(tensor: torch.Tensor, session: Session) -> Any:
    # `torch.save` takes the storages for itself, through its persistent ids.
    host = session.destination.host
    if tensor.is_quantized or (host and host.has_persistent_ids):
        return NotImplemented
    if tensor.is_nested:
        return devices.reduce_nested(tensor, session)
    reduced = made("torch.tensor", *_take_apart(tensor, session))
    if tensor.__dict__ or tensor._backward_hooks or tensor._post_accumulate_grad_hooks:
        return _with_extras(reduced, tensor)
    return reduced


def _reduce_subclass(tensor: torch.Tensor, session: Session) -> Any:
    with torch._C.DisableTorchFunctionSubclass():
        if tensor.is_quantized or tensor.is_nested:
            return NotImplemented
        reduced = made("torch.subclass", type(tensor), *_take_apart(tensor, session))
        return _with_extras(reduced, tensor)


def _take_apart(tensor: torch.Tensor, session: Session) -> tuple[Weight, dict[str, Any]]:
    """The details name only what differs from a dense tensor on the CPU."""
    details: dict[str, Any] = {}
    if type(tensor) is torch.nn.Parameter:
        details["parameter"] = True
    if tensor.requires_grad:
        details["requires_grad"] = True
    is_leaf = tensor.is_leaf
    if is_leaf and _HAS_GRAD_DTYPE and tensor.grad_dtype is not tensor.dtype:
        details["grad_dtype"] = tensor.grad_dtype and str(tensor.grad_dtype).removeprefix("torch.")
    if (is_leaf or tensor.retains_grad) and tensor.grad is not None:
        details["grad"] = tensor.grad

    values = tensor.data
    if not (values.is_cpu or values.is_meta):
        details["device"] = str(values.device)
        mirrors.of(session).wait_for(values.device)
        if values.device.type in memory.OPAQUE:
            values = tensor.detach().cpu()
    if values.layout is not torch.strided:
        values = _split_sparse(values, details)
    if session.destination.file:
        values = values.resolve_conj().resolve_neg()
    if values.is_conj():
        values, details["conjugate"] = values.conj(), True
    if values.is_neg():
        values, details["negative"] = values._neg_view(), True
    if values.is_meta:
        details["meta"] = [list(values.shape), list(values.stride())]
        values = torch.empty(0, dtype=values.dtype, device="cpu")
    elif _needs_mirror(values):
        values = mirrors.to_host(values, session)
    else:
        mirrors.wait_if_pinned(values, session)
    return Weight(memory.to_array(values, details)), details


@rebuilder("torch.tensor", takes_loading=True)
def _rebuild_tensor(loading: Loading, array: NDArray[Any], details: dict[str, Any]) -> torch.Tensor:
    """Files call this without trust."""
    try:
        tensor = _restored(array, details, loading)
        if "parameter" in details:
            tensor.__class__ = torch.nn.Parameter  # As a lazy module does. It is the fastest way.
        return _with_gradient(tensor, details)
    except (Error, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise CorruptError(
            f"what was stored is no torch tensor ({type(error).__name__}: {reason}). Save it again."
        ) from error


@rebuilder("torch.subclass", takes_loading=True)
def _rebuild_subclass(
    loading: Loading, cls: type, array: NDArray[Any], details: dict[str, Any]
) -> torch.Tensor:
    tensor = torch.Tensor._make_subclass(cls, _restored(array, details, loading))
    with torch._C.DisableTorchFunctionSubclass():
        return _with_gradient(tensor, details)


def _restored(array: NDArray[Any], details: dict[str, Any], loading: Loading) -> torch.Tensor:
    values = memory.from_array(array, details, loading)
    if "meta" in details:
        values = torch.empty_strided(*details["meta"], dtype=values.dtype, device="meta")
    if "negative" in details:
        values = values._neg_view().detach()
    if "conjugate" in details:
        values = values.conj().detach()
    return _join_sparse(values, details) if "layout" in details else values


def _with_gradient(tensor: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    if "requires_grad" in details:
        tensor.requires_grad = True
    if "grad_dtype" in details:
        dtype = details["grad_dtype"] and memory.DTYPES[details["grad_dtype"]]
        if not _HAS_GRAD_DTYPE:
            raise IncompatibleError(
                f"a tensor has a grad_dtype, which torch {torch.__version__} lacks. Upgrade torch."
            )
        tensor.grad_dtype = dtype
    if "grad" in details:
        tensor.grad = details["grad"]
    return tensor


def _split_sparse(tensor: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    layout = str(tensor.layout).removeprefix("torch.")
    if layout not in _INDICES:
        raise SaveError(f"cannot save a tensor of the layout {layout}. Send its to_dense().")
    indices = [getattr(tensor, name)().contiguous() for name in _INDICES[layout]]
    details.update(layout=layout, size=list(tensor.shape), indices=indices)
    if not tensor.is_sparse:
        return tensor.values()
    details["coalesced"] = tensor.is_coalesced()
    return tensor._values()


def _join_sparse(values: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    """Kernels trust the indices, so those are checked, in a copy that nothing else can write to."""
    layout, stored = details["layout"], details["indices"]
    if len(stored) != len(_INDICES[layout]) or not all(
        one.is_contiguous() and one.device == values.device for one in stored
    ):
        raise ValueError("the indices do not suit the values")
    indices = [one.clone() for one in stored]
    if not (values.is_cpu or values.is_meta):
        # A check that fails on a GPU leaves it unusable until the process ends.
        blank = torch.empty(values.shape, dtype=values.dtype, device="cpu")
        _sparse([one.cpu() for one in indices], blank, details)
    return _sparse(indices, values, details)


def _sparse(indices: list[Any], values: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    parts = *indices, values, details["size"]
    if details["layout"] == "sparse_coo":
        make, check = torch.sparse_coo_tensor, torch._validate_sparse_coo_tensor_args
        kind = {"is_coalesced": details["coalesced"]}
    else:
        make, check = torch.sparse_compressed_tensor, torch._validate_sparse_compressed_tensor_args
        kind = {"layout": getattr(torch, details["layout"])}
    is_checked = values.is_cpu
    # The usual check asks CUDA whether the memory is pinned, which a forked child may not do.
    if is_checked and _CAN_IGNORE_PINNING and torch.cuda._is_in_bad_fork():
        check(*parts, *kind.values(), check_pinning=False)
        is_checked = False
    return make(*parts, **kind, device=values.device, check_invariants=is_checked)


def _with_extras(reduced: tuple[Any, ...], tensor: torch.Tensor) -> Any:
    tables = {
        name: table
        for name in ("_backward_hooks", "_post_accumulate_grad_hooks")
        if (table := getattr(tensor, name))
    }
    state = object.__getstate__(tensor)
    return then(reduced, "torch.tensor.state", state, tables, hooks.next_id(tables))


@rebuilder("torch.tensor.state")
def _set_extras(tensor: torch.Tensor, state: Any, tables: dict[str, Any], next_id: int) -> None:
    set_attributes(tensor, state)
    for name, table in tables.items():
        setattr(tensor, name, table)
    hooks.reserve(next_id)
