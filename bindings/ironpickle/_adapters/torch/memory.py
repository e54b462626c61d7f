"""A dense tensor as an array on the same memory, and back, also onto a device."""

import functools
import types
import weakref
from typing import Any

import ml_dtypes
import numpy
import torch
from numpy.typing import NDArray
from torch.utils.dlpack import to_dlpack

from ironpickle import _native
from ironpickle._adapters.torch import devices, staging, storages
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import Loading
from ironpickle._reducing.session import Session, Weight

DTYPES = {
    str(one).removeprefix("torch."): one
    for one in vars(torch).values()
    if isinstance(one, torch.dtype) and not str(one).startswith("torch.q")
}
_IN_NUMPY = {
    dtype: numpy.dtype(name)
    for name, dtype in DTYPES.items()
    if name in numpy.sctypeDict and not hasattr(ml_dtypes, name)
}
_IN_ML_DTYPES = {
    dtype: numpy.dtype(getattr(ml_dtypes, name))
    for name, dtype in DTYPES.items()
    if name.startswith(("bfloat", "float8"))
    and hasattr(ml_dtypes, name)
    and Weight.can_have(numpy.dtype(getattr(ml_dtypes, name)))
}
_OF_ARRAY = {theirs: ours for ours, theirs in (_IN_NUMPY | _IN_ML_DTYPES).items()}
INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# The kinds of device whose tensors have no memory that torch can address, and so have no views.
OPAQUE = "xla", "mtia", "maia", "lazy"

# By the address of one of our storages, so that its views are views of one of torch's.
_storages: dict[int, weakref.ref[Any]] = {}


def to_array(tensor: torch.Tensor, details: dict[str, Any]) -> NDArray[Any]:
    """A dtype that no array has goes as integers of its size, with its name in the details."""
    dtype = tensor.dtype
    if dtype in _IN_NUMPY:
        return _export(tensor)
    bits = _export(tensor.view(INTEGERS[dtype.itemsize]))
    if dtype in _IN_ML_DTYPES:
        bits = bits.view(_IN_ML_DTYPES[dtype])
    else:
        details["dtype"] = str(dtype).removeprefix("torch.")
    return bits


def _export(tensor: torch.Tensor) -> NDArray[Any]:
    """`numpy()` would forbid the sender to resize the tensor, and `__dlpack__` is slow."""
    try:
        array = _native.as_array(types.SimpleNamespace(__dlpack__=lambda **_: to_dlpack(tensor)))
    except RuntimeError as error:
        if "out of bounds for storage" in str(error):
            raise freed() from error
        raise
    extent: Any = array.base
    room = tensor.untyped_storage().nbytes() - tensor.storage_offset() * array.itemsize
    if array.size and (extent is None or extent.size > room):
        raise freed()
    if 1 in array.shape and array.size:  # An older torch gives each such axis the stride 1.
        strides = [one * array.itemsize for one in tensor.stride()]
        return numpy.ndarray(array.shape, array.dtype, extent, 0, strides)
    return array


def freed() -> SaveError:
    return SaveError(
        "cannot save a tensor: its storage does not hold its values, as when FSDP has freed it. "
        "Gather the values first, or leave it out in __getstate__."
    )


def from_array(array: NDArray[Any], details: dict[str, Any], loading: Loading) -> torch.Tensor:
    """On the same memory, also if that is read-only, which the user has then asked for."""
    device = loading.device or details.get("device", "cpu")
    dtype = DTYPES[details["dtype"]] if "dtype" in details else _OF_ARRAY[array.dtype]
    item = array.itemsize
    if item != dtype.itemsize:
        raise ValueError(f"an array of {array.dtype} does not hold {dtype}")
    if array.size == 0:
        return torch.empty(array.shape, dtype=dtype, device=devices.named(device))

    if device.partition(":")[0] in OPAQUE:
        on_cpu = from_array(array, details, Loading(device="cpu"))
        return on_cpu.to(devices.named(device))

    base: Any = array.base
    is_ordinary = device == "cpu" and dtype in _IN_NUMPY and "dtype" not in details
    fills_storage = type(base) is _native.Storage and base.size == array.nbytes
    if is_ordinary and fills_storage and array.flags.carray:
        address = base.address
        if address not in _storages:
            tensor = torch.from_numpy(array)  # A third of the time that `view` takes.
            _remember(address, tensor)
            return tensor

    storage, offset = _native.storage_of(array)
    address = storage.address
    known = _storages.get(address)
    whole = known() if known else None
    # `share_memory_` and `resize_` move a storage, whose old address may then go to another.
    if whole is None or whole.data_ptr() != address or whole.nbytes() != storage.size:
        whole = _remember(address, torch.frombuffer(storage, dtype=torch.uint8))
    if device != "cpu":
        whole = _copy_on(devices.named(device), whole, loading)
    return view(whole, dtype, offset // item, array.shape, [one // item for one in array.strides])


def _remember(address: int, tensor: torch.Tensor) -> Any:
    whole = tensor.untyped_storage()
    storages.let_grow(whole)
    _storages[address] = weakref.ref(whole, functools.partial(_storages.pop, address))
    return whole


def is_misaligned(tensor: torch.Tensor) -> bool:
    """As the weights of a mapped file are, if its header has an odd length."""
    excess: int = tensor.data_ptr() % 8  # No dtype needs more.
    return bool(excess and excess % tensor.dtype.to_real().itemsize)


def reduce_storage(whole: Any, session: Session) -> Any:
    return torch.Tensor.untyped_storage, (view(whole, torch.uint8),)


def view(whole: Any, dtype: torch.dtype, *layout: Any) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=whole.device).set_(whole, *layout)


def _copy_on(device: torch.device, whole: Any, loading: Loading) -> Any:
    """One copy for a load's views of a storage."""
    copies, key = loading.device_copies, (whole, device)
    if key not in copies:
        copy = torch.empty(whole.nbytes(), dtype=torch.uint8, device=device)
        staging.copy(view(whole, torch.uint8), copy)
        copies[key] = copy.untyped_storage()
    return copies[key]
