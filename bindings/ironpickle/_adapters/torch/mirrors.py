"""Copies in main memory, of tensors that no array can point at: on a GPU, or at an odd address.

The tensor table finds ties by comparing addresses, so the views of one storage must become views of
one copy, at the same offsets. But a row of a large matrix must not cost the whole matrix. So a
storage's *mirror* is as large as the storage and starts out empty, which takes no memory, and each
view fills in its own elements. The table reads no others.
"""

import mmap
from typing import Any

import numpy
import torch

from ironpickle._adapters.torch import memory, staging
from ironpickle._base.adapters import Remote
from ironpickle._base.ranges import Ranges
from ironpickle._reducing.plans import HANDED_OVER
from ironpickle._reducing.session import Session

_UNRESERVED = mmap.MAP_PRIVATE | 0x4000  # MAP_NORESERVE
_SMALLEST_MAPPED = 1 << 20
# A view with gaps is gathered on its device, which may have little room for that.
_LARGEST_GATHERED = 32 << 20


def to_host(tensor: torch.Tensor, session: Session) -> torch.Tensor:
    """A user's reducer may fill one tensor anew for each object, so what it gives is read again."""
    is_handed_over = session.begun and session.entered and session.entered[-1][0] & HANDED_OVER
    return Mirrored(tensor, of(session)).read(again=bool(is_handed_over))


def wait_if_pinned(tensor: torch.Tensor, session: Session) -> None:
    """A GPU may still be writing to it, as after `to("cpu", non_blocking=True)`."""
    if torch.cuda.is_initialized() and tensor.is_pinned():
        for index in filter(torch._C._cuda_hasPrimaryContext, range(torch.cuda.device_count())):
            of(session).wait_for(torch.device("cuda", index))


def of(session: Session) -> "Mirrors":
    """The same for all passes over a value."""
    mirrors: Mirrors = session.once(_new, Mirrors)
    return mirrors


def _new(cls: type) -> object:
    return cls()


class Mirrors:
    def __init__(self) -> None:
        self._by_storage: dict[tuple[Any, int, int], _Mirror] = {}
        self._idle = {torch.device("cpu")}

    def wait_for(self, device: torch.device) -> None:
        """A copy waits only for its own stream, and any other may be writing the values."""
        if device not in self._idle and device.type not in memory.OPAQUE:
            torch.accelerator.synchronize(device)
            self._idle.add(device)

    def mirror_of(self, whole: Any, needed: int) -> "_Mirror":
        key = whole, whole.data_ptr(), whole.nbytes()  # `resize_` may have moved it since.
        if key not in self._by_storage:
            self.wait_for(whole.device)
            self._by_storage[key] = _Mirror(whole, needed)
        return self._by_storage[key]


class _Mirror:
    def __init__(self, whole: Any, needed: int) -> None:
        size = whole.nbytes()
        block: Any
        if size < _SMALLEST_MAPPED or size <= 2 * needed:
            block = numpy.empty(size, "uint8")
        else:
            block = mmap.mmap(-1, size, _UNRESERVED)
        self.source = whole
        self.host = torch.from_numpy(numpy.frombuffer(block, "uint8")).untyped_storage()
        self.filled = Ranges()
        # Views with gaps may have elements in common. Past this much, the gaps are copied too.
        self.left_to_gather = size

    def fill(self, start: int, end: int) -> None:
        layout = torch.uint8, start, [end - start], [1]
        staging.copy(memory.view(self.source, *layout), memory.view(self.host, *layout))
        self.filled.add(start, end)


class Mirrored(Remote):
    """One dense tensor, and its place in the mirror of its storage."""

    def __init__(self, tensor: torch.Tensor, mirrors: Mirrors) -> None:
        self._layout = tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()
        axes = list(zip(tensor.shape, tensor.stride(), strict=True))
        # Its bits, as integers, since not every dtype can be copied. Repeats are left out.
        shape = [size if stride else min(size, 1) for size, stride in axes]
        integer = memory.INTEGERS.get(tensor.itemsize, tensor.dtype)
        self._bits = integer, tensor.storage_offset(), shape, tensor.stride()
        self._size = torch.Size(shape).numel() * tensor.itemsize
        reach = 1 + sum((size - 1) * stride for size, stride in axes) if self._size else 0
        self._start = tensor.storage_offset() * tensor.itemsize
        self._end = self._start + reach * tensor.itemsize
        if self._size and self._end > tensor.untyped_storage().nbytes():
            raise memory.freed()
        self._mirror = mirrors.mirror_of(tensor.untyped_storage(), self._size)

    def blank(self) -> torch.Tensor:
        return memory.view(self._mirror.host, *self._layout)

    def read(self, again: bool = False) -> torch.Tensor:
        mirror, extent = self._mirror, (self._start, self._end)
        if self._size and (missing := [extent] if again else mirror.filled.missing(*extent)):
            if self._size < self._end - self._start and (again or mirror.left_to_gather > 0):
                mirror.left_to_gather -= self._size
                _copy(self._bits_in(mirror.source), self._bits_in(mirror.host))
            else:
                for part in missing:
                    mirror.fill(*part)
        return self.blank()

    def write(self) -> None:
        _copy(self._bits_in(self._mirror.host), self._bits_in(self._mirror.source))

    def first_byte(self) -> torch.Tensor:
        return memory.view(self._mirror.source, torch.uint8, self._start, [min(self._size, 1)], [1])

    def _bits_in(self, whole: Any) -> torch.Tensor:
        return memory.view(whole, *self._bits)


class Opaque(Remote):
    """A tensor that can only be copied whole, as on XLA."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor
        self._copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")

    def blank(self) -> torch.Tensor:
        return self._copy

    def read(self) -> torch.Tensor:
        return self._copy.copy_(self._tensor.cpu())

    def write(self) -> None:
        self._tensor.copy_(self._copy.to(self._tensor.device))

    def first_byte(self) -> torch.Tensor:
        return self.read().view(-1).view(torch.uint8)[:1]


def _copy(source: torch.Tensor, target: torch.Tensor) -> None:
    if source.nbytes <= _LARGEST_GATHERED or source.is_contiguous():
        staging.copy(source, target)
        return
    axis = max(range(source.ndim), key=lambda one: (source.size(one) > 1, source.stride(one)))
    for halves in zip(source.chunk(2, axis), target.chunk(2, axis), strict=True):
        _copy(*halves)
