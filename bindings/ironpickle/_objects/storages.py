"""The memory of native objects' tensors, under a pickler that is not ours.

Such a pickler shows us one object at a time. When we write a slice we cannot know whether its
parent or an overlapping slice is still to come, and yet they must share memory after the load. And
the parent's other bytes must not travel. So a slice is written as these steps:

    block = storage(bytearray(size of the parent))      # Once: the pickler's memo shares it.
    numpy.ndarray(the slice's place in block)[()] = the slice's values

A tensor that covers all of its storage, as most do, is the block itself, with its bytes in it. Only
if a slice has asked for the block first is it written in the same way as a slice.
"""

import copy
import mmap
import pickle
import threading
import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base.lazy_numpy import numpy
from ironpickle._base.stored_names import stored_as

# The pages of a mapping cost nothing until they are written to. 0x4000 is MAP_NORESERVE.
_UNRESERVED = mmap.MAP_PRIVATE | 0x4000
_SMALLEST_MAPPED = 64 << 10


class _Call:
    """Loads as the result of a reduction."""

    def __init__(self, *reduction: Any) -> None:
        self._reduction = reduction

    def __reduce__(self) -> Any:
        return self._reduction


class _Block:
    """Loads as the one storage that all views of `whole` share. Picklers' memos keep it alive."""

    def __init__(self, whole: _native.Storage) -> None:
        self._whole = whole
        # Once set it stays so, since we cannot tell which pickler is asking.
        self.is_blank = False

    def __reduce_ex__(self, protocol: Any) -> Any:
        whole, size = self._whole, self._whole.size
        if not self.is_blank:
            return storage, (pickle.PickleBuffer(whole) if protocol >= 5 else bytes(whole),)
        if size < _SMALLEST_MAPPED:
            return storage, (_Call(bytearray, (size,)),)
        return storage, (_Call(mmap.mmap, (-1, size, _UNRESERVED)),)


class _Blocks(threading.local):
    """For each thread, so that no other blanks a block between the choice of it and its writing."""

    def __init__(self) -> None:
        self._living: weakref.WeakValueDictionary[object, _Block] = weakref.WeakValueDictionary()

    def of(self, whole: _native.Storage) -> _Block:
        return self._living.setdefault((whole.address, whole.size), _Block(whole))


class _Part:
    """Loads as the block of `whole`, with some values put in. To `copy` it is `whole` itself."""

    def __init__(
        self, whole: _native.Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        """The last axis is of adjacent words."""
        self.whole = whole
        self._layout = offset, shape, strides

    def __reduce__(self) -> Any:
        offset, shape, strides = self._layout
        word = f"u{strides[-1]}"
        block = _blocks.of(self.whole)
        block.is_blank = True
        values = numpy.ndarray(shape, word, self.whole, offset, strides)  # type: ignore[arg-type]
        place = shape, word, block, offset, strides
        filled = _Call(numpy.ndarray, place, None, None, iter([((), values)]))
        return storage, (_Call(getattr, (filled, "base")),)

    def __deepcopy__(self, memo: dict[int, Any]) -> _native.Storage:
        return copy.deepcopy(self.whole, memo)


_blocks = _Blocks()
_parts: weakref.WeakValueDictionary[object, _Part] = weakref.WeakValueDictionary()


def part_of(whole: _native.Storage, *layout: Any) -> object:
    """One object for the tensors that cover the same bytes, so that those are written once."""
    return _parts.setdefault((whole.address, whole.size, layout), _Part(whole, *layout))


def _reduce_whole(whole: _native.Storage, protocol: int) -> Any:
    block = _blocks.of(whole)
    if block.is_blank:
        return _Part(whole, 0, (whole.size,), (1,)).__reduce__()
    return storage, (block,)


@stored_as("storage")
def storage(buffer: Any) -> Any:
    return buffer if type(buffer) is _native.Storage else _native.import_storage(buffer)


_native.upcalls.reduce_storage = _reduce_whole
