"""Storages whose memory torch shares with us.

torch takes each storage for the only owner of its memory. To grow one, or to put it in shared
memory, it copies the values to a new block and frees the old one. That has two consequences:

- A storage on borrowed memory, as a loaded one is, may not grow. `let_grow` lifts that rule. When
  the storage then moves, it only drops its reference to our memory.
- A C++ field that points into torch's memory is left dangling by a move. `keep` prevents that: it
  takes the block from the storage, and lends it back at the same address.
"""

import ctypes
import weakref
from typing import Any

import numpy
import torch

# Beyond the fields that we look for, and within the smallest `c10::StorageImpl`.
_BYTES_SEARCHED = 88


def _find_fields() -> tuple[int, int, int] | None:
    """The offsets of a storage's flag for growing and of its allocator, and the CPU's allocator.

    Python has no way to set them, and a copy would double the time of a load. They are found by
    their values, so a torch with another layout gives None and nothing is written.
    """
    getter = getattr(ctypes.CDLL(torch._C.__file__), "_ZN3c1015GetCPUAllocatorEv", None)
    if getter is None:
        return None
    getter.restype = ctypes.c_size_t
    allocator = getter()

    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        probe = torch.empty(1, dtype=torch.uint8, device="cpu")
        storage = probe.untyped_storage()
        before = ctypes.string_at(storage._cdata, _BYTES_SEARCHED)
        probe.numpy()  # It clears the flag.
        after = ctypes.string_at(storage._cdata, _BYTES_SEARCHED)

    changed = [at for at in range(_BYTES_SEARCHED) if before[at] != after[at]]
    place = before.find(bytes(ctypes.c_size_t(allocator)))
    if len(changed) != 1 or before[changed[0]] != 1 or storage.resizable() or place < 0:
        return None
    return changed[0], place, allocator


_FIELDS = _find_fields()


def let_grow(storage: Any) -> None:
    """For a new storage on borrowed CPU memory."""
    if _FIELDS:
        flag, place, allocator = _FIELDS
        address = storage._cdata
        ctypes.c_size_t.from_address(address + place).value = allocator
        ctypes.c_bool.from_address(address + flag).value = True


class _Block:
    """The memory that a storage had. NumPy takes this for an array of its bytes."""

    owner: Any

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "|u1"}


# By the storage and the address of its memory.
_blocks: weakref.WeakValueDictionary[tuple[int, int], _Block] = weakref.WeakValueDictionary()


def _swap_owners(first: Any, second: Any) -> None:
    """Of two storages on the same memory. torch 2.11 has no method for it. There the address is
    followed by two words for its owner, one for the device, and the size."""
    if hasattr(first, "_swap_data_ptr_"):
        first._swap_data_ptr_(second)
        return
    words: Any = ctypes.c_size_t * (_BYTES_SEARCHED // 8)
    one, other = (words.from_address(storage._cdata) for storage in (first, second))
    for at in range(len(one) - 4):
        if one[at] == other[at] == first.data_ptr() and one[at + 4] == first.nbytes():
            owner = slice(at + 1, at + 3)
            one[owner], other[owner] = other[owner], one[owner]
            return
    raise TypeError(
        f"cannot share a tensor's memory under torch {torch.__version__}. Pass its numpy().copy()."
    )


def of(tensor: torch.Tensor) -> Any:
    """None if it has none. No code of a subclass runs."""
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def keep(tensor: torch.Tensor) -> object:
    """An object that keeps the tensor's present memory valid. `arrays.cpp` calls this."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        storage: Any = tensor.untyped_storage()
        # torch knows shared memory by its owner, and has no further place to move it to.
        if storage.nbytes() == 0 or storage.is_shared():
            return storage
        key = storage._cdata, storage.data_ptr()
        if (block := _blocks.get(key)) is None:
            block = _Block(storage.data_ptr(), storage.nbytes())
            block.owner = torch.from_numpy(numpy.asarray(block)).untyped_storage()
            if storage.resizable():
                let_grow(block.owner)
            _swap_owners(storage, block.owner)
            _blocks[key] = block
        return block
