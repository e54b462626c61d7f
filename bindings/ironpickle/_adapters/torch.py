"""PyTorch: tensors of every layout, and modules whose forward is compiled or parametrised."""

import copyreg
import io
import weakref
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy
import torch
from numpy.typing import NDArray

from ironpickle import _adapters, _native
from ironpickle._errors import CorruptError, IncompatibleError, SaveError
from ironpickle._kinds import Reducer, made, pickles_itself, rebuilder, then
from ironpickle._kinds.native import Weight

if TYPE_CHECKING:
    from ironpickle._session import Session

_OWN_CLASSES = torch.Tensor, torch.nn.Parameter
# By address, so that views of one of our storages are views of one of torch's.
_storages: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_DTYPES = {str(one)[6:]: one for one in vars(torch).values() if isinstance(one, torch.dtype)}
_IN_NUMPY = {name for name in _DTYPES if name in numpy.sctypeDict} - set(dir(ml_dtypes))
_COMPRESSED = {
    "sparse_csr": ("crow_indices", "col_indices"),
    "sparse_bsr": ("crow_indices", "col_indices"),
    "sparse_csc": ("ccol_indices", "row_indices"),
    "sparse_bsc": ("ccol_indices", "row_indices"),
}


def reducer_for(cls: type) -> Reducer | None:
    if issubclass(cls, torch.Tensor):
        base = torch.nn.Parameter if issubclass(cls, torch.nn.Parameter) else torch.Tensor
        is_wrapper = cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        return None if is_wrapper or pickles_itself(cls, base) else _reduce_tensor
    if issubclass(cls, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        return _reduce_script
    if issubclass(cls, torch.nn.Module) and not _is_compiled_wrapper(cls):
        return _reduce_module
    if cls.__module__.startswith("torch") and cls.__reduce_ex__ is not object.__reduce_ex__:
        return _own_reduction
    return None


def _own_reduction(obj: object, session: "Session") -> Any:
    return NotImplemented


# Tensors.


def _reduce_tensor(tensor: torch.Tensor, session: "Session") -> Any:
    if tensor.is_quantized or tensor.is_nested or tensor.is_mkldnn:
        return NotImplemented
    details: dict[str, Any] = {}
    values = (
        tensor.detach()
        if type(tensor) in _OWN_CLASSES
        else tensor.as_subclass(torch.Tensor).detach()
    )
    if tensor.layout is not torch.strided:
        values = _split_sparse(values, details)
    if tensor.device.type != "cpu":
        details["device"] = str(tensor.device)
    if tensor.is_meta:
        details["meta"] = list(values.shape), list(values.stride())
        values = torch.empty(0, dtype=values.dtype)
    if isinstance(tensor, torch.nn.Parameter):
        details["parameter"] = True
    if tensor.requires_grad:
        details["requires_grad"] = True
    if (tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None:
        details["grad"] = tensor.grad
    array = _as_array(values if values.is_cpu else _on_cpu(values, session), details)
    reduced = made("torch.tensor", Weight(array), details)

    hooks = [tensor._backward_hooks, tensor._post_accumulate_grad_hooks]
    if type(tensor) in _OWN_CLASSES and not vars(tensor) and not any(hooks):
        return reduced
    if type(tensor) not in _OWN_CLASSES:
        reduced = made("torch.subclass", type(tensor), *reduced[1][1:])
    return then(reduced, "torch.extras", vars(tensor), *[dict(one or {}) for one in hooks])


def _split_sparse(tensor: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    layout = str(tensor.layout)[6:]
    details |= {"layout": layout, "size": list(tensor.shape)}
    if layout == "sparse_coo":
        details |= {"indices": [tensor._indices()], "coalesced": tensor.is_coalesced()}
        return tensor._values()
    details["indices"] = [getattr(tensor, name)() for name in _COMPRESSED[layout]]
    return tensor.values()


def _on_cpu(tensor: torch.Tensor, session: "Session") -> torch.Tensor:
    """Views of one storage on a device become views of one copy."""
    storage = tensor.untyped_storage()
    copy = session.once(lambda whole: whole.cpu(), storage)
    view = torch.empty(0, dtype=tensor.dtype)
    view.set_(copy, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(view, tensor.is_conj())
    torch._C._set_neg(view, tensor.is_neg())
    return view


def _as_array(tensor: torch.Tensor, details: dict[str, Any]) -> NDArray[Any]:
    """On the same memory. A dtype that NumPy lacks goes as integers of its size."""
    if tensor.is_conj():
        tensor, details["conjugate"] = tensor.conj(), True
    if tensor.is_neg():
        tensor, details["negative"] = tensor._neg_view(), True
    # `numpy()` would forbid the sender's tensor to be resized ever again.
    name = str(tensor.dtype)[6:]
    if name in _IN_NUMPY:
        return _native.as_array(tensor)
    bits = _native.as_array(tensor.view(_INTEGERS[tensor.itemsize]))
    if name.startswith(("bfloat", "float8")):
        return bits.view(getattr(ml_dtypes, name))
    details["dtype"] = name
    return bits


@rebuilder("torch.tensor")
def _rebuild_tensor(array: NDArray[Any], details: dict[str, Any]) -> torch.Tensor:
    try:
        tensor = _from_array(array, _DTYPES[details.get("dtype", array.dtype.name)])
        if "meta" in details:
            tensor = torch.empty_strided(*details["meta"], dtype=tensor.dtype, device="meta")
        else:
            tensor = _to_device(tensor, array, details.get("device", "cpu"))
        if details.get("conjugate"):
            tensor = tensor.conj()
        if details.get("negative"):
            tensor = tensor._neg_view()
        if "layout" in details:
            tensor = _join_sparse(tensor, details)
        requires_grad = bool(details.get("requires_grad"))
        if details.get("parameter"):
            tensor = torch.nn.Parameter(tensor, requires_grad)
        elif requires_grad:
            tensor = tensor.detach().requires_grad_()
        if "grad" in details:
            tensor.grad = details["grad"]
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise CorruptError(
            f"a torch tensor cannot be built from what was stored: {error!r}. Save it again."
        ) from error
    return tensor


def _from_array(array: NDArray[Any], dtype: torch.dtype) -> torch.Tensor:
    """On the same memory, also if that is read-only, which the user has then asked for."""
    if any(stride < 0 for stride in array.strides):
        array = array.copy()
    storage, offset = _native.storage_of(array)
    if array.size == 0:
        return torch.empty(array.shape, dtype=dtype)
    whole = _storages.get(storage.address)
    if whole is None or whole.nbytes() != storage.size:
        whole = torch.frombuffer(storage, dtype=torch.uint8).untyped_storage()
        _storages[storage.address] = whole
    strides = [stride // array.itemsize for stride in array.strides]
    return torch.empty(0, dtype=dtype).set_(whole, offset // array.itemsize, array.shape, strides)


def _to_device(tensor: torch.Tensor, array: NDArray[Any], saved_on: str) -> torch.Tensor:
    device = torch.device(_adapters.device_override() or saved_on)
    if device.type == "cpu":
        return tensor
    module = getattr(torch, device.type, None)
    if device.type != "meta" and (device.index or 0) >= getattr(module, "device_count", int)():
        raise IncompatibleError(
            f"a tensor belongs on {device}, which this process lacks. Load with device='cpu', or "
            "set IRONPICKLE_DEVICE=cpu."
        )
    # Views stay views: the copy on the device lives for as long as the storage that it came from.
    whole = tensor.untyped_storage()
    copies = vars(whole).setdefault("_ironpickle_copies", {})
    if device not in copies:
        copies[device] = whole.to(device=device)
    view = torch.empty(0, dtype=tensor.dtype, device=device)
    return view.set_(copies[device], tensor.storage_offset(), tensor.shape, tensor.stride())


def _join_sparse(values: torch.Tensor, details: dict[str, Any]) -> torch.Tensor:
    indices, size = details["indices"], details["size"]
    if details["layout"] == "sparse_coo":
        return torch.sparse_coo_tensor(
            indices[0], values, size, check_invariants=True, is_coalesced=details["coalesced"]
        )
    layout = {name: getattr(torch, name) for name in _COMPRESSED}[details["layout"]]
    return torch.sparse_compressed_tensor(
        indices[0], indices[1], values, size, layout=layout, check_invariants=True
    )


@rebuilder("torch.subclass")
def _rebuild_subclass(cls: type, array: NDArray[Any], details: dict[str, Any]) -> Any:
    plain = _rebuild_tensor(array, details)
    tensor = torch.Tensor._make_subclass(cls, plain, plain.requires_grad)
    tensor.grad = plain.grad
    return tensor


@rebuilder("torch.extras")
def _set_extras(
    tensor: torch.Tensor, attributes: dict[str, Any], hooks: dict[int, Any], after: dict[int, Any]
) -> None:
    vars(tensor).update(attributes)
    for hook in hooks.values():
        tensor.register_hook(hook)
    for hook in after.values():
        tensor.register_post_accumulate_grad_hook(hook)


# Modules.


def _reduce_module(module: Any, session: "Session") -> Any:
    cls = type(module)
    if torch.nn.utils.parametrize.is_parametrized(module):
        # torch makes a class for each such module, whose only `__getstate__` refuses.
        state = super(cls, module).__getstate__()
    elif (
        (module._compiled_call_impl is None and not _has_hooks(module))
        or cls.__reduce_ex__ is not object.__reduce_ex__
        or cls.__reduce__ is not object.__reduce__
    ):
        return NotImplemented
    else:
        state = module.__getstate__()
    options = module._compiled_call_impl and _options_of(module._compiled_call_impl)
    blank = copyreg.__newobj__, (cls,)  # type: ignore[attr-defined]
    return then(blank, "torch.module", state, options, torch.utils.hooks.RemovableHandle.next_id)


def _has_hooks(module: torch.nn.Module) -> bool:
    return any(value for name, value in vars(module).items() if name.endswith("_hooks"))


@rebuilder("torch.module")
def _set_module_state(
    module: Any, state: Any, options: dict[str, Any] | None, next_id: int
) -> None:
    module.__setstate__(state)
    # A new hook must not take the number of one that has arrived.
    handles = torch.utils.hooks.RemovableHandle
    handles.next_id = max(handles.next_id, next_id)
    if options is not None:
        module.compile(**options)


def _is_compiled_wrapper(cls: type) -> bool:
    return any(base.__name__ == "OptimizedModule" for base in cls.__mro__)


def _options_of(compiled: Any) -> dict[str, Any]:
    raise SaveError("todo")


def _reduce_script(script: Any, session: "Session") -> Any:
    file = io.BytesIO()
    torch.jit.save(script, file)
    return made("torch.script", file.getvalue(), isinstance(script, torch.jit.ScriptFunction))


@rebuilder("torch.script")
def _rebuild_script(archive: bytes, is_function: bool) -> Any:
    return torch.jit.load(io.BytesIO(archive), map_location=_adapters.device_override())
