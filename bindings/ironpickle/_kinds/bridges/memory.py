"""Pointers, which travel as the object that owns the memory and an offset in it.

No address is ever written. A ctypes pointer usually keeps its target alive, and so leads to it.
Any other is only a number, and its target must be elsewhere in the value. That is known only when
the pass has ended, so another pass follows, in which a pointer that still has no owner is refused.

The same goes for a view, such as `outer.inner`. It stays a view if its owner travels too, and is a
copy otherwise.
"""

import array
import bisect
import ctypes
import operator
import pickle
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ironpickle._base.errors import SaveError
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._base.mixed_errors import also
from ironpickle._kinds import arrays
from ironpickle._kinds.bridges import loader
from ironpickle._reducing.session import Session

WORD = ctypes.sizeof(ctypes.c_void_p)
C_DATA: Any = ctypes.Structure.__mro__[1]
C_FUNCTION: Any = ctypes.CFUNCTYPE(None).__base__
# The name of the capsule in which ctypes keeps the text of a `c_wchar_p`.
_TEXT = "_ctypes/cfield.c pymem"
_OF_NUMPY = "_arr", "__keep"


class Block(NamedTuple):
    start: int
    end: int
    owner: Any
    # Whether another object may own the very same memory, and must then be preferred.
    may_borrow: bool = False


class Slot(NamedTuple):
    """A place for a pointer in a piece of memory."""

    offset: int
    kind: Any
    label: str = ""
    # In a union, the word may be a number instead.
    is_certain: bool = True

    def inside(self, offset: int, label: str, is_certain: bool = True) -> "Slot":
        certain = self.is_certain and is_certain
        return Slot(offset + self.offset, self.kind, label + self.label, certain)


def address_of(owner: Any) -> int:
    """Where its memory begins, at either end."""
    if issubclass(type(owner), C_DATA):
        return ctypes.addressof(owner)
    if type(owner).__module__ == "_cffi_backend":
        cffi: Any = sys.modules["_cffi_backend"]
        if (ctype := cffi.typeof(owner)).kind in ("struct", "union"):
            owner = cffi.rawaddressof(cffi.new_pointer_type(ctype), owner, 0)
        return int(cffi.cast(cffi.new_primitive_type("uintptr_t"), owner))
    if not issubclass(type(owner), if_imported.ndarray):
        owner = numpy.frombuffer(owner, "uint8")
    return int(owner.__array_interface__["data"][0])


def block_of(obj: Any) -> Block | None:
    cls, may_borrow = type(obj), False
    if cls is bytes:
        size = len(obj) + 1
    elif cls is bytearray or cls is array.array:
        size = memoryview(obj).nbytes
    elif issubclass(cls, C_DATA) and obj._b_needsfree_:
        size = ctypes.sizeof(obj)
    elif issubclass(cls, if_imported.ndarray):
        if not obj.flags.forc or obj.dtype.hasobject or not obj.dtype.isnative:
            return None  # It may arrive with another layout.
        size, may_borrow = obj.nbytes, True
    elif cls.__name__ == "__CDataOwn":
        cffi: Any = sys.modules["_cffi_backend"]
        # `ffi.new("struct s *")` and its item both say that they own the structure.
        may_borrow = cffi.typeof(obj).kind in ("struct", "union")
        size = cffi.sizeof(obj) if may_borrow else len(cffi.buffer(obj))
    elif cls.__name__ == "__CDataOwnGC":  # A callback or a handle.
        size = 1
    else:
        return None
    start = address_of(obj)
    return Block(start, start + max(size, 1), obj, may_borrow)


class Owners:
    """Some objects, and all that they keep alive through ctypes, by address."""

    def __init__(self) -> None:
        self.by_id: dict[int, object] = {}
        # By the address that they hold: ctypes' functions, its callbacks' code, and its wide text.
        self.functions: dict[int, list[Any]] = {}
        self.thunks: dict[int, object] = {}
        self.texts: set[int] = set()
        # None lies inside another, so they are sorted by their ends too.
        self._blocks: list[Block] = []

    def add(self, objects: Iterable[object], with_blocks: bool = True) -> None:
        waiting: list[Any] = list(objects)
        while waiting:
            obj = waiting.pop()
            if id(obj) in self.by_id:
                continue
            self.by_id[id(obj)], cls = obj, type(obj)
            if with_blocks and (block := block_of(obj)):
                self.insert(block)
            if cls is dict or cls is tuple:
                waiting += obj.values() if cls is dict else obj
            elif cls is memoryview:
                waiting.append(obj.obj)
            elif issubclass(cls, C_DATA):
                # NumPy's `data_as` and `as_ctypes` keep their array in an attribute.
                waiting += obj._objects, obj._b_base_, *map(attributes_of(obj).get, _OF_NUMPY)
                if issubclass(cls, C_FUNCTION):
                    self.functions.setdefault(word_at(ctypes.addressof(obj)), []).append(obj)
            elif cls.__name__ == "CThunkObject":  # Its size and its closure come before its code.
                self.thunks[word_at(id(obj) + object.__basicsize__ + 2 * WORD)] = obj
            elif cls.__name__ == "PyCapsule" and _TEXT in repr(obj):
                self.texts.add(word_at(id(obj) + object.__basicsize__))

    def insert(self, new: Block) -> None:
        old = self.block_at(new.start)
        if old and old.end >= new.end and not (old[:2] == new[:2] and old.may_borrow):
            return
        first = bisect.bisect_left(self._blocks, new.start, key=operator.itemgetter(0))
        last = bisect.bisect(self._blocks, new.end, first, key=operator.itemgetter(1))
        self._blocks[first:last] = [new]

    def block_at(self, address: int) -> Block | None:
        """Its end does not count, since another allocation may begin there."""
        after = bisect.bisect(self._blocks, address, key=operator.itemgetter(0))
        return self._blocks[after - 1] if after and address < self._blocks[after - 1].end else None


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def attributes_of(obj: object) -> dict[str, Any]:
    return object.__getattribute__(obj, "__dict__") if type(obj).__dictoffset__ else {}


class _Search:
    """Of one pass."""

    def __init__(self) -> None:
        self.kept = Owners()
        self.has_strays = False
        self.views: list[int] = []

    def has_learnt(self, session: Session) -> bool:
        travelling = session.lessons.owners = Owners()
        written = [obj for _, obj in session.memo.copy().values()]
        for block in sorted(filter(None, map(block_of, written)), key=operator.itemgetter(0)):
            travelling.insert(block)
        # Not the memory that they keep alive, such as the owner of a copied view.
        travelling.add((obj for obj in written if issubclass(type(obj), C_DATA)), with_blocks=False)
        travelling.by_id.update((id(obj), obj) for obj in written)
        return self.has_strays or any(map(travelling.block_at, self.views))


def _may_search(session: Session) -> bool:
    """Only the writer makes another pass. A trial or a digest has no file."""
    return session.lessons.owners is None and hasattr(session, "file")


def owners_for(obj: object, session: Session) -> list[Owners]:
    """Those that may own what the object points to, with the likeliest first."""
    kept = session.kept(_Search).kept
    kept.add([obj])
    travelling = getattr(session, "main", session).lessons.owners
    return [kept] if travelling is None else [kept, travelling]


def target_of(address: int, owners: list[Owners], session: Session) -> tuple[Any, int] | None:
    for one in owners:
        if block := one.block_at(address):
            arrays.require_writing(block.owner, session)
            return block.owner, address - block.start
    return None


def viewed_by(view: Any, size: int, session: Session) -> tuple[Any, int] | None:
    """The owner of its memory and the offset there, if that owner travels too."""
    start, lessons = address_of(view), session.lessons
    if _may_search(session):
        session.review(_Search).views.append(start)
    block = lessons.owners.block_at(start) if lessons.owners else None
    if block is None or block.end < start + size:
        return None
    arrays.require_writing(block.owner, session)
    return block.owner, start - block.start


def put_off_or_refuse(label: str, session: Session) -> None:
    """For a pointer with no known owner. If this returns, the pass will be thrown away."""
    if not _may_search(session):
        raise also(SaveError, TypeError)(
            f"cannot save a raw pointer at value{label}: nothing in the value owns the memory that "
            "it points to. Keep the owner in the value, copy the data to memory that Python owns, "
            "or leave the pointer out in __getstate__ and make it again in __setstate__."
        )
    session.review(_Search).has_strays = True


def take_apart(
    memory: Any, slots: Iterable[Slot], resolve: Callable[[Any, int], Any], session: Session
) -> tuple[bytes, tuple[tuple[Any, ...], ...]]:
    """Its bytes with null pointers, and for each pointer its offset and what `resolve` gives for
    its kind and its address."""
    contents, pointers = bytearray(pickle.PickleBuffer(memory).raw()), []
    by_offset: dict[int, list[Slot]] = {}
    for slot in slots:
        by_offset.setdefault(slot.offset, []).append(slot)
    for offset, alike in by_offset.items():
        if not (address := int.from_bytes(contents[offset : offset + WORD], sys.byteorder)):
            continue
        if found := next(filter(None, (resolve(slot.kind, address) for slot in alike)), None):
            pointers.append((offset, *found))
        elif any(slot.is_certain for slot in alike) or loader.is_mapped(address):
            put_off_or_refuse(alike[0].label, session)
        else:
            continue
        contents[offset : offset + WORD] = bytes(WORD)
    return bytes(contents), tuple(pointers)
