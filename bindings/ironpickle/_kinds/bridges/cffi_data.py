"""cffi's `cdata`. One that owns its memory is made from its bytes, and its pointers are then set.

Any other is a number or a pointer, even if it looks like a structure or an array.
"""

import ctypes
import functools
import gc
import operator
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._kinds import arrays
from ironpickle._kinds.bridges import cffi_libraries, memory
from ironpickle._kinds.bridges.cffi_declarations import backend
from ironpickle._kinds.bridges.memory import WORD, Owners, Slot
from ironpickle._reducing import steps
from ironpickle._reducing.session import Session

_RECORDS = "struct", "union"


def _call(name: str, *args: Any) -> tuple[Any, ...]:
    return steps.method(backend(), name, *args).__reduction__


def reduce_plain(data: Any, session: Session) -> Any:
    ctype = backend().typeof(data)
    if ctype.cname == "long double":  # No number of Python's can hold it.
        return operator.getitem, (backend().newp(backend().new_pointer_type(ctype), data), 0)
    if ctype.kind in ("primitive", "enum"):
        kind = {"float": float, "double": float}.get(ctype.cname, int)
        return _call(
            "cast", ctype, complex(data) if "complex" in ctype.cname.lower() else kind(data)
        )
    if not (address := memory.address_of(data)) and ctype.kind in ("pointer", "function"):
        return _call("cast", ctype, 0)
    found = _target_of(memory.owners_for(data, session), session, ctype, address)
    if found is None:
        memory.put_off_or_refuse("", session)
        return tuple, ()
    return made("cffi.pointer", ctype, len(data) if ctype.kind == "array" else None, *found)


def _target_of(owners: list[Owners], session: Session, ctype: Any, address: int) -> Any:
    if found := memory.target_of(address, owners, session):
        return found
    function = cffi_libraries.function_at(address, session) if ctype.kind == "function" else None
    return function and (function, 0)


def _address(target: Any, offset: int) -> int:
    """A function of a library is a number."""
    return (target if type(target) is int else memory.address_of(target)) + offset


@rebuilder("cffi.pointer")
def _point(ctype: Any, length: int | None, target: Any, offset: int) -> Any:
    cffi, address = backend(), _address(target, offset)
    if ctype.kind in ("pointer", "function"):
        data = cffi.cast(ctype, address)
    elif ctype.kind == "array" and ctype.length is None:
        data = cffi.cast(cffi.new_pointer_type(ctype.item), address)[0:length]
    else:
        data = cffi.cast(cffi.new_pointer_type(ctype), address)[0]
    _keep_alive(data, target)
    return data


def _keep_alive(data: Any, target: Any) -> None:
    """The value may not hold the target for long: a class that the receiver has already drops one
    of two copies of its attributes. The price is that a cycle through a pointer is never freed."""
    if target is not data:
        weakref.finalize(data, id, target).atexit = False


def reduce_owner(data: Any, session: Session) -> Any:
    cffi = backend()
    ctype = cffi.typeof(data)
    if ctype.kind in _RECORDS:
        size = cffi.sizeof(data)
        found = memory.viewed_by(data, size, session)
        if found and type(found[0]) is type(data) and found[0] is not data:
            return operator.getitem, (found[0], 0)
        contents = cffi.buffer(cffi.rawaddressof(cffi.new_pointer_type(ctype), data, 0), size)
    else:
        contents = cffi.buffer(data)
    held = ctype.item if ctype.kind == "pointer" else ctype
    slots = list(_slots_of(held, len(contents)))
    resolve = functools.partial(
        _target_of, memory.owners_for(data, session) if slots else [], session
    )
    cleared, pointers = memory.take_apart(contents, slots, resolve, session)
    length = len(data) if ctype.kind == "array" else None
    blank = made("cffi.data", ctype, length, cleared)
    return then(blank, "cffi.pointers", pointers) if pointers else blank


def _is_open(ctype: Any) -> bool:
    """Whether it is, or ends in, an array whose length is chosen for each instance."""
    if ctype.kind == "struct" and ctype.fields:
        return _is_open(ctype.fields[-1][1].type)
    return ctype.kind == "array" and ctype.length is None


def _slots_of(ctype: Any, size: int) -> Iterator[Slot]:
    """For a value of that many bytes."""
    if ctype.kind in ("pointer", "function"):
        yield Slot(0, ctype)
    elif ctype.kind == "array" and (step := backend().sizeof(ctype.item)):
        inner = list(_slots_of(ctype.item, step))
        for index in range(size // step if inner else 0):
            yield from (slot.inside(index * step, f"[{index}]") for slot in inner)
    elif ctype.kind in _RECORDS:
        spans = [
            (
                name,
                one.type,
                one.offset,
                size if _is_open(one.type) else one.offset + backend().sizeof(one.type),
            )
            for name, one in ctype.fields
        ]
        for name, kind, start, end in spans:
            for slot in _slots_of(kind, end - start):
                at = start + slot.offset
                is_alone = sum(first < at + WORD and at < last for *_, first, last in spans) == 1
                yield slot.inside(start, f".{name}", is_alone)
        # A declaration that ends in `...` leaves fields out, which may be pointers too.
        bounds = sorted((start, end) for *_, start, end in spans)
        covered = 0
        for start, end in [*bounds, (size, size)]:
            for at in range(covered + -covered % WORD, start - WORD + 1, WORD):
                yield Slot(at, ctype, ".<a field that is not declared>", is_certain=False)
            covered = max(covered, end)


@rebuilder("cffi.data")
def _from_bytes(ctype: Any, length: int | None, contents: bytes) -> Any:
    cffi, is_record = backend(), ctype.kind in _RECORDS
    if ctype.kind == "array":
        data = cffi.newp(ctype, length if ctype.length is None else None)
    else:
        pointer = cffi.new_pointer_type(ctype) if is_record else ctype
        data = cffi.newp(pointer, _length_for(pointer.item, len(contents)))
    if len(memory_there := cffi.buffer(data)) != len(contents):
        raise IncompatibleError(
            f"the C type {ctype.cname!r} takes {len(memory_there)} bytes here, and took "
            f"{len(contents)} on the sender. Give both the same declaration of it."
        )
    memory_there[:] = contents
    return data[0] if is_record else data


def _length_for(ctype: Any, size: int) -> Any:
    """The initializer that gives an open structure that size."""
    if not _is_open(ctype):
        return None
    if ctype.kind == "array":
        return size // backend().sizeof(ctype.item)
    name, last = ctype.fields[-1]
    return {name: _length_for(last.type, size - last.offset)}


@rebuilder("cffi.pointers")
def _set_pointers(data: Any, pointers: tuple[tuple[int, Any, int], ...]) -> None:
    start = memory.address_of(data)
    for offset, target, place in pointers:
        ctypes.c_size_t.from_address(start + offset).value = _address(target, place)
        _keep_alive(data, target)


def reduce_callback_or_handle(data: Any, session: Session) -> Any:
    ctype, [kept] = backend().typeof(data), gc.get_referents(data)
    if ctype.kind == "function":
        return _call("callback", ctype, *cffi_libraries.callback_parts(*kept))
    return _call("newp_handle", ctype, kept)


def reduce_borrower(data: Any, session: Session) -> Any:
    """What `from_buffer` gives."""
    kept = gc.get_referents(data)
    if (
        len(kept) == 1
        and (block := memory.block_of(kept[0]))
        and block.start == memory.address_of(data)
    ):
        arrays.require_writing(kept[0], session)
        return _call("from_buffer", backend().typeof(data), kept[0])
    memory.owners_for(tuple(kept), session)
    return reduce_plain(data, session)


def reduce_guard(data: Any, session: Session) -> Any:
    """What `ffi.gc` gives. The destructor will run on the receiver's copy too."""
    cffi, kept = backend(), gc.get_referents(data)
    if len(kept) == 2 and cffi.typeof(kept[1]) is cffi.typeof(data):
        return _call("gcp", kept[1], kept[0])
    memory.owners_for(tuple(kept), session)
    return reduce_plain(data, session)


def reduce_buffer(buffer: Any, session: Session) -> Any:
    [data] = gc.get_referents(buffer)
    return _call("buffer", data, len(buffer))
