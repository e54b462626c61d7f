"""NumPy arrays and weights, which go in the container's tensor table.

The table is read at the end of the dump, and arrays that overlap there arrive as views of each
other. The scope of an array, in `_reducing/plans.py`, says where that would be wrong:

- pandas shares memory between frames that are independent, and a pool puts independent tasks in one
  message. So under a library's reducer, and under `install` outside a model, an array is *alone*:
  it shares nothing, and has the layout that pickle would give it.
- A reducer may fill one scratch array anew for each object. So what it hands over is hashed, and
  if that has changed by the end, another pass copies it as soon as it is met.
"""

import gc
from typing import Any

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.lazy_numpy import Array, if_imported, numpy
from ironpickle._reducing import plans
from ironpickle._reducing.dispatch import Family, Reducer, finder, reducer
from ironpickle._reducing.plans import HANDED_OVER, HELD, IN_LIBRARY, IN_MODEL
from ironpickle._reducing.session import Session, Weight

plans.neutral.add(Weight)


@finder(Family.ARRAYS)
def _find_reducer(obj: object) -> Reducer | None:
    if type(obj) is if_imported.ndarray:
        return _native.reduce_usual_array
    return _reduce_mapped if type(obj) is if_imported.memmap else None


def _reduce_array(array: Array, session: Session) -> Any:
    destination = session.destination
    scope = session.entered[-1][0] if session.entered else 0
    is_batched = destination.host is not None and destination.host.batches
    alone = bool(scope & IN_LIBRARY) or (is_batched and not scope & IN_MODEL)
    if array.dtype.hasobject:
        return NotImplemented
    # NumPy writes any other layout as a dense copy, in band, which loads writable.
    is_buffer = array.flags.forc or (
        destination.protocol >= 5 and array.dtype.isbuiltin != 2 and _is_dense(array)
    )
    if alone and not is_buffer:
        if not destination.file:
            return NotImplemented
        array = array.copy()
    writeable = array.flags.writeable
    # NumPy keeps an array read-only just where it can send it as a buffer. Elsewhere it gives a
    # writable copy, and so do we, unless that would lose what the view is for.
    if not writeable and (destination.protocol < 5 or (alone and array.dtype.isbuiltin == 2)):
        writeable = alone = alone or not (_repeats(array) or _guards(array))

    needs_writing = writeable and (bool(scope & HELD) or not is_buffer)
    row = _add(array, session, scope, needs_writing, alone)
    if row is None and destination.file and array.dtype.kind in "iufc":
        row = _add(array.copy(), session, 0, needs_writing, alone)  # It may be misaligned.
    if row is not None:
        if destination.out_of_band and writeable and not needs_writing:
            session.review(_Bare).rows[id(array)] = row
        return rebuilders.array, (row, writeable)
    if needs_writing and destination.out_of_band and array.nbytes and _is_dense(array):
        # NumPy would use the buffer as it is, so the table takes the bytes of this odd dtype.
        memory = array.ravel("K").view("uint8")
        return numpy.ndarray, (array.shape, array.dtype, memory, 0, array.strides)
    return NotImplemented


def _reduce_mapped(array: Array, session: Session) -> Any:
    return _reduce_array(array, session) if session.destination.file else NotImplemented


@reducer(Weight)
def _reduce_weight(weight: Weight, session: Session) -> Any:
    row = _add(weight.array, session, session.entered[-1][0] if session.entered else 0, True, False)
    return (numpy.array, (weight.array,)) if row is None else (rebuilders.array, (row, True))


def _add(
    array: Array, session: Session, scope: int, needs_writing: bool, alone: bool
) -> int | None:
    # A library knows that an out-of-band buffer is the live memory, with any pickler.
    is_live = scope & IN_LIBRARY and session.destination.out_of_band and array.flags.forc
    if is_live or not scope & HANDED_OVER:
        return session.native.add_array(array, needs_writing, alone)
    if session.earlier and session.lessons.scratch.overlaps(*bounds_of(array)):
        return session.native.add_array(array.copy("K"), needs_writing, alone)
    row = session.native.add_array(array, needs_writing, alone)
    if row is not None:
        session.review(_HandedOver).seen.append((array, row, session.native.checksum_of(row)))
    return row


def require_writing(obj: object, session: Session) -> None:
    """For what a pointer leads to, which the pickler may have met already as a bare array."""
    if (row := session.kept(_Bare).rows.get(id(obj))) is not None:
        session.native.require_writing(row)


class _HandedOver:
    def __init__(self) -> None:
        self.seen: list[tuple[Array, int, int]] = []

    def has_learnt(self, session: Session) -> bool:
        changed = [one for one, row, then in self.seen if session.native.checksum_of(row) != then]
        if not changed:
            return False
        if session.lessons.scratch:  # Other memory has changed this time, so the passes must end.
            session.lessons.scratch.add(0, 1 << 64)
        for array in changed:
            session.lessons.scratch.add(*bounds_of(array))
        session.forget_users_results()
        return True


class _Bare:
    """Arrays met in plain containers. The pickler says nothing if an attribute holds one too."""

    def __init__(self) -> None:
        self.rows: dict[int, int] = {}

    def has_learnt(self, session: Session) -> bool:
        holders = {cls for cls, plan in session.plans.items() if plan and plan.adds & HELD}
        for _, obj in session.memo.copy().values() if holders else ():
            for value in _attributes_of(obj) if type(obj) in holders else ():
                if id(value) in self.rows:
                    session.native.require_writing(self.rows[id(value)])
        return False


def _attributes_of(obj: object) -> list[object]:
    """Its slots, and the values of its dictionary."""
    held = gc.get_referents(obj)
    return [*held, *(value for one in held if type(one) is dict for value in one.values())]


def bounds_of(array: Array) -> tuple[int, int]:
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.__array_interface__["data"][0] + sum(min(reach, 0) for reach in reaches)
    return start, start + sum(map(abs, reaches)) + array.itemsize


def _is_dense(array: Array) -> bool:
    """Whether some order of its axes is contiguous."""
    return bool(array.transpose(numpy.argsort(array.strides)).flags.f_contiguous)


def _repeats(array: Array) -> bool:
    """Whether it has more elements than its memory can hold, as a broadcast or a window does."""
    start, end = bounds_of(array)
    return array.nbytes > end - start or 0 in array.strides


def _guards(array: Array) -> bool:
    """Whether it is a read-only view of an array that can be written to."""
    return isinstance(array.base, if_imported.ndarray) and array.base.flags.writeable


_native.upcalls.reduce_array = _reduce_array
