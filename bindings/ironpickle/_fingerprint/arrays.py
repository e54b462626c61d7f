"""Arrays count by their dtype, their shape and their elements, wherever those lie in memory."""

import platform
from hashlib import sha256
from typing import Any

import numpy
from numpy.typing import NDArray

from ironpickle._fingerprint.outline import Outline, Tokens, value
from ironpickle._kinds.arrays import bounds_of

# No more than this is copied at a time, or hashed without a look at Ctrl-C.
_CHUNK = 1 << 20
# x87's long double has 10 bytes. The rest of its 16 are whatever was there before.
_PADDED = "gG" if platform.machine() == "x86_64" else ""


def outline_of(array: NDArray[Any], tokens: Tokens) -> Outline:
    """Arrays on the very same elements are tied, as a weight and its transpose are."""
    memory = tokens[*bounds_of(array), array.nbytes] if array.nbytes else None
    return value(b"array", contents_of(array), memory)


def contents_of(array: NDArray[Any]) -> Outline:
    dtype = array.dtype
    if dtype.names is not None:
        names = tuple((name, *dtype.fields[name][1:]) for name in dtype.names)  # type: ignore[index]
        parts: Any = dtype.itemsize, names, *(contents_of(array[name]) for name in dtype.names)
    elif dtype.hasobject:
        items = Outline(b"items", array.ravel().tolist(), False, hides_sharing=False)
        parts = "O" if dtype.kind == "O" else dtype, items
    else:
        elements = sha256()
        _add(array, elements)
        # Only the class tells bfloat16 from other pairs of bytes.
        parts = dtype.str if dtype.isbuiltin != 2 else dtype.type, elements.digest()
    more = (tuple(dtype.metadata.items()),) if dtype.metadata else ()
    return value(b"elements", array.ndim, *array.shape, *parts, *more)


def _add(array: NDArray[Any], elements: Any) -> None:
    if array.nbytes > _CHUNK and array.size > 1:
        rows = array.reshape(-1) if array.flags.c_contiguous else array
        step = _CHUNK * len(rows) // rows.nbytes
        for start in range(0, len(rows), step or 1):
            _add(rows[start : start + step] if step else rows[start, ...], elements)
    elif array.nbytes:
        data = numpy.ascontiguousarray(array).reshape(-1).view("uint8")
        is_padded = array.dtype.char in _PADDED and array.dtype.isnative
        elements.update(data.reshape(-1, 16)[:, :10].tobytes() if is_padded else data.data)
