"""A host's `dispatch_table`. Its entries come before our reducers, with one exception.

Merely importing torch or Paddle gives multiprocessing's pickler reducers that move every tensor to
shared memory. They drop its name, gradient, hooks and attributes, and a worker's writes then reach
the sender. So those count only for a tensor that is in shared memory already, or on a GPU.
"""

import functools
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ironpickle._base import adapters
from ironpickle._base.internals import UnknownVersionError

_SHARERS = {
    ("torch.multiprocessing.reductions", "reduce_tensor"),
    ("torch.multiprocessing.reductions", "reduce_storage"),
    ("paddle.incubate.multiprocessing.reductions", "_reduce_tensor"),
}


class HostTable(Mapping[type, Any]):
    """As a mapping, it has the entries that count for every instance of their class."""

    def __init__(self, entries: Mapping[type, Any]) -> None:
        self._entries = entries

    def __getitem__(self, cls: type) -> Any:
        if _shares(reducer := self._entries[cls]):
            raise KeyError(cls)
        return reducer

    def __iter__(self) -> Iterator[type]:
        return (cls for cls, reducer in self._entries.items() if not _shares(reducer))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def may_claim_tensors(self) -> bool:
        return any(_class(name, "Tensor") in self._entries for name in ("torch", "paddle"))

    def reducer_for(self, obj: Any) -> Callable[[Any], Any] | None:
        """For a tensor or a storage that must go as the host would write it. Otherwise None."""
        cls = type(obj)
        own = self._entries.get(cls)
        if issubclass(cls, _class("torch", "Tensor")):
            # Without an entry, the tensor's own reduction leads to that for its data or storage.
            usual = self._entries.get(_class("torch", "Tensor"))
            if own is None and usual is not None and not _shares(usual):
                return _decline if issubclass(cls, _class("torch.nn", "Parameter")) else None
            return (own or _decline) if _shares(own or usual) and _torch_shares(obj) else None
        if not _shares(own):
            return None
        is_storage = cls is _class("torch", "UntypedStorage")
        return (
            own
            if (_torch_shares_storage(obj) if is_storage else self._paddle_shares(obj))
            else None
        )

    def _paddle_shares(self, tensor: Any) -> bool:
        if not (tensor.is_dense() and tensor._is_initialized()):
            return False
        address = tensor.data_ptr()
        return tensor.place.is_gpu_place() or any(address in one for one in self._paddles_memory)

    @functools.cached_property
    def _paddles_memory(self) -> list[range]:
        """Paddle cannot tell whether a tensor is in shared memory, but the kernel can."""
        maps = Path("/proc/self/maps").read_bytes()
        lines = (
            re.findall(rb"(?m)^(\w+)-(\w+) .* /dev/shm/paddle_", maps) if b"/shm/" in maps else []
        )
        return [range(int(begin, 16), int(end, 16)) for begin, end in lines]


def _shares(reducer: object) -> bool:
    return (getattr(reducer, "__module__", ""), getattr(reducer, "__name__", "")) in _SHARERS


def _decline(obj: object) -> Any:
    return NotImplemented


def _class(module: str, name: str) -> Any:
    """Without importing the framework. If it is absent, this gives what no class derives from."""
    return getattr(sys.modules.get(module), name, ())


def _torch_shares(tensor: Any) -> bool:
    try:
        storage = adapters.load("torch").storages.of(tensor)
    except (AttributeError, UnknownVersionError):
        return True  # It goes as it would without us.
    if storage is None:
        return bool(tensor.is_cuda)
    return storage.device.type == "cuda" or _torch_shares_storage(storage)


def _torch_shares_storage(storage: Any) -> bool:
    """A DataLoader's worker hands its batches over, and shared memory is the fast way to do so."""
    is_in_loader = sys.modules["torch"].utils.data.get_worker_info() is not None
    return storage.device.type == "cpu" and (storage.is_shared() or is_in_loader)
