"""Arrays of pyarrow, of which its tables and batches, and pandas' string columns, consist.

A slice of an array is an offset and a length on its parent's buffers, and pyarrow pickles those
whole. We give its own rebuilder the same description, with each buffer cut to the rows. That is
a view of the buffer, unless the rows lie scattered in it, or it holds offsets that must move.

A dictionary keeps the values that no row uses: they are its categories, and count for equality.
"""

import functools
import sys
from typing import Any, NamedTuple

from ironpickle._base.lazy_numpy import numpy
from ironpickle._reducing.dispatch import Family, Reducer, finder
from ironpickle._reducing.session import Session


class _Data(NamedTuple):
    """An array, as its `__reduce__` describes it."""

    type: Any
    length: int
    null_count: int
    offset: int
    buffers: list[Any]
    children: list[Any]
    dictionary: Any


@finder(Family.ARROW)
def _find_reducer(obj: object) -> Reducer | None:
    array = getattr(sys.modules.get("pyarrow"), "Array", None)
    return _reduce_array if array and type(obj).__reduce__ is array.__reduce__ else None


def _reduce_array(array: Any, session: Session) -> Any:
    restore, (data,) = array.__reduce__()
    return restore, (_cut(data, 0, len(array)),)


def _cut(described: Any, start: int, length: int) -> tuple[Any, ...]:
    """Those rows, at offset 0 of buffers that hold nothing else."""
    data = _Data(*described)
    first = data.offset + start
    layout = getattr(data.type, "storage_type", data.type)
    buffers, children = _cutter(layout.id)(data, layout, first, length)
    validity = _bits(data.buffers[0], first, length) if data.buffers else None
    nulls = data.null_count if length == data.length or not data.null_count else -1
    dictionary = data.dictionary and _cut(data.dictionary, 0, data.dictionary[1])
    return data.type, length, nulls, 0, [validity, *buffers], children, dictionary


# Each of these returns the buffers after the validity bitmap, and the children.


def _cut_fixed(data: _Data, layout: Any, first: int, length: int) -> Any:
    if len(data.buffers) < 2:
        return [], []
    if layout.bit_width == 1:
        return [_bits(data.buffers[1], first, length)], []
    return [_items(data.buffers[1], layout.bit_width // 8, first, length)], []


def _cut_fields(data: _Data, layout: Any, first: int, length: int) -> Any:
    """A struct, a sparse union, or lists of one size."""
    size = getattr(layout, "list_size", 1)
    codes = [_items(buffer, 1, first, length) for buffer in data.buffers[1:]]
    return codes, [_cut(child, first * size, length * size) for child in data.children]


def _cut_ranges(data: _Data, layout: Any, first: int, length: int) -> Any:
    """Strings, lists and maps: each row begins where the one before it ends."""
    dtype = _offset_type(layout)
    offsets = (
        _numbers(data.buffers[1], dtype, first, length + 1) if length else numpy.zeros(1, dtype)
    )
    begin, size = int(offsets[0]), int(offsets[-1] - offsets[0])
    moved = _buffer(offsets - begin if begin else offsets)
    if data.children:
        return [moved], [_cut(data.children[0], begin, size)]
    return [moved, _items(data.buffers[2], 1, begin, size)], []


def _cut_list_views(data: _Data, layout: Any, first: int, length: int) -> Any:
    dtype = _offset_type(layout)
    starts, sizes = (_numbers(one, dtype, first, length) for one in data.buffers[1:3])
    kept = sizes * _valid(data, first, length)
    runs, moved = _runs(starts, kept)
    moved[kept == 0] = starts[kept == 0].clip(0, sum(size for _, size in runs))
    return [_changed(starts, moved), _changed(sizes, kept)], [_gather(data.children[0], runs)]


def _cut_dense_union(data: _Data, layout: Any, first: int, length: int) -> Any:
    codes = _numbers(data.buffers[1], "int8", first, length)
    offsets = _numbers(data.buffers[2], "int32", first, length)
    moved, children = numpy.zeros_like(offsets), []
    for code, child in zip(layout.type_codes, data.children, strict=True):
        chosen = codes == code
        runs, moved[chosen] = _runs(offsets[chosen], numpy.ones(chosen.sum(), "int32"))
        children.append(_gather(child, runs))
    return [_buffer(codes), _changed(offsets, moved)], children


def _cut_string_views(data: _Data, layout: Any, first: int, length: int) -> Any:
    """A row is four numbers. For a string of over 12 bytes: its size, its first bytes, the number
    of the buffer that holds it, and its offset there."""
    given = _numbers(data.buffers[1], "int32", first * 4, length * 4).reshape(-1, 4)
    views = given * _valid(data, first, length)[:, None]
    long = numpy.flatnonzero(views[:, 0] > 12)
    long = long[numpy.argsort(views[long, 2], kind="stable")]
    numbers, begins = numpy.unique(views[long, 2], return_index=True)
    buffers: list[Any] = []
    for number, rows in zip(numbers, numpy.split(long, begins[1:]), strict=False):
        runs, views[rows, 3] = _runs(views[rows, 3], views[rows, 0])
        views[rows, 2] = len(buffers)
        parts = [_items(data.buffers[2 + number], 1, *run) for run in runs]
        buffers.append(parts[0] if len(parts) == 1 else _buffer(b"".join(parts)))
    return [_changed(given, views), *buffers], []


def _cut_run_ends(data: _Data, layout: Any, first: int, length: int) -> Any:
    ends = _Data(*data.children[0])
    numbers = _numbers(ends.buffers[1], f"int{ends.type.bit_width}", ends.offset, ends.length)
    low = int(numbers.searchsorted(first, "right"))
    count = int(numbers.searchsorted(first + length)) + 1 - low if length else 0
    moved = _buffer(numpy.minimum(numbers[low : low + count] - first, length))
    return [], [
        (ends.type, count, 0, 0, [None, moved], [], None),
        _cut(data.children[1], low, count),
    ]


_LAYOUTS = {
    ("STRUCT", "SPARSE_UNION", "FIXED_SIZE_LIST"): _cut_fields,
    ("STRING", "BINARY", "LIST", "MAP", "LARGE_STRING", "LARGE_BINARY", "LARGE_LIST"): _cut_ranges,
    ("LIST_VIEW", "LARGE_LIST_VIEW"): _cut_list_views,
    ("DENSE_UNION",): _cut_dense_union,
    ("STRING_VIEW", "BINARY_VIEW"): _cut_string_views,
    ("RUN_END_ENCODED",): _cut_run_ends,
}


@functools.cache
def _cutter(type_id: int) -> Any:
    for kinds, function in _LAYOUTS.items():
        if type_id in (getattr(sys.modules["pyarrow"].lib, f"Type_{one}", None) for one in kinds):
            return function
    return _cut_fixed


def _offset_type(layout: Any) -> str:
    return "int64" if str(layout).startswith("large_") else "int32"


def _runs(starts: Any, sizes: Any) -> tuple[list[list[int]], Any]:
    """The start and size of each stretch that these ranges cover, and where each range starts
    once the stretches are joined."""
    moved = numpy.zeros_like(starts)
    order = numpy.flatnonzero(sizes)
    if not order.size:
        return [], moved
    order = order[numpy.argsort(starts[order], kind="stable")]
    begins = starts[order].astype("int64")
    ends = numpy.maximum.accumulate(begins + sizes[order])
    gaps = numpy.maximum(begins - numpy.append(0, ends[:-1]), 0)
    moved[order] = begins - gaps.cumsum()
    heads = numpy.append(0, numpy.flatnonzero(gaps[1:]) + 1)
    tails = ends[numpy.append(heads[1:] - 1, -1)]
    return numpy.stack([begins[heads], tails - begins[heads]], axis=1).tolist(), moved


def _gather(described: Any, runs: list[list[int]]) -> tuple[Any, ...]:
    if len(runs) < 2:
        return _cut(described, *(runs[0] if runs else (0, 0)))
    pyarrow = sys.modules["pyarrow"]
    whole = pyarrow.lib._restore_array(described)
    joined = pyarrow.concat_arrays([whole.slice(*run) for run in runs])
    return _cut(joined.__reduce__()[1][0], 0, len(joined))


def _buffer(values: Any) -> Any:
    return sys.modules["pyarrow"].py_buffer(values)


def _changed(before: Any, after: Any) -> Any:
    return _buffer(before if numpy.array_equal(before, after) else after)


def _items(buffer: Any, width: int, first: int, count: int) -> Any:
    if buffer is None or not count:
        return None if buffer is None else buffer.slice(0, 0)
    return buffer.slice(first * width, count * width)


def _numbers(buffer: Any, dtype: str, first: int, count: int) -> Any:
    items = _items(buffer, numpy.dtype(dtype).itemsize, first, count)
    return numpy.frombuffer(items if count else b"", dtype)


def _bits(buffer: Any, first: int, count: int) -> Any:
    if buffer is None:
        return None
    if first % 8 == 0:
        whole = _items(buffer, 1, first // 8, (count + 7) // 8)
        if count % 8 == 0 or whole[-1] >> count % 8 == 0:
            return whole
    return _buffer(numpy.packbits(_unpacked(buffer, first, count), bitorder="little"))


def _unpacked(buffer: Any, first: int, count: int) -> Any:
    packed = _numbers(buffer, "uint8", first // 8, (first % 8 + count + 7) // 8 if count else 0)
    return numpy.unpackbits(packed, bitorder="little")[first % 8 :][:count]


def _valid(data: _Data, first: int, length: int) -> Any:
    bitmap = data.buffers[0]
    return numpy.ones(length, "uint8") if bitmap is None else _unpacked(bitmap, first, length)
