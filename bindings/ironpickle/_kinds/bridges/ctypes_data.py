"""The instances of ctypes' classes: values, arrays, structures, pointers and functions.

One is made from its bytes, with null pointers. Each pointer is then assigned as a program would
assign it, so that ctypes keeps its target alive. Targets may therefore point back.
"""

import contextlib
import ctypes
import functools
import re
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._base.rebuilders import finish, made, rebuilder
from ironpickle._kinds.bridges import ctypes_functions, ctypes_layout, memory
from ironpickle._kinds.bridges.memory import C_DATA, C_FUNCTION, Owners, Slot
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import pickles_itself, reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

# In place of an offset: the pointer equals its target, which is a function, or is its `id`.
_CODE, _OBJECT = "code", "object"
_STATE_HOOKS = "__getstate__", "__setstate__"
# A value may hold very many of these, which need nothing from us. Each has its size.
_NUMBERS = {
    cls: ctypes.sizeof(cls)
    for name, cls in vars(ctypes).items()
    if name.startswith("c_") and isinstance(cls, type) and not ctypes_layout.is_pointer(cls)
}


class _Layouts:
    def __init__(self) -> None:
        self.slots_of: Any = functools.cache(ctypes_layout.slots_of)


@reducer(C_DATA, subclasses=True, unless=("__reduce__", "__reduce_ex__"))
def _reduce_data(obj: Any, session: Session) -> Any:
    cls = type(obj)
    if (
        cls in _NUMBERS
        and obj._b_needsfree_
        and not vars(obj)
        and ctypes.sizeof(obj) == _NUMBERS[cls]
    ):
        return obj.__reduce__()
    if pickles_itself(cls, C_DATA, _STATE_HOOKS):
        if not session.kept(_Layouts).slots_of(cls):
            return NotImplemented
        # ctypes would ignore them, and may send the pointers as they are.
        if all(pickles_itself(cls, C_DATA, [hook]) for hook in _STATE_HOOKS):
            return *made("ctypes.data", cls, bytes(ctypes.sizeof(obj))), obj.__getstate__()
    later = steps.assign(obj, memory.attributes_of(obj), steps.slots_of(obj, cls.__mro__))
    blank = None if obj._b_needsfree_ else _as_view(obj, session)
    if issubclass(cls, C_FUNCTION):
        blank = blank or ctypes_functions.by_name(obj, session)
        later += ctypes_functions.signature_of(obj)
    if blank is None:
        blank, pointers = _as_copy(obj, session)
        if pointers:
            later.insert(0, Step(finish, obj, ("ctypes.pointers", pointers)))
    return steps.followed_by(obj, blank, later)


def _as_copy(obj: Any, session: Session) -> tuple[Any, Any]:
    cls = type(obj)
    slots: list[Slot] = session.kept(_Layouts).slots_of(cls)
    if ctypes.sizeof(obj) > ctypes.sizeof(cls):
        if ctypes_layout.may_end_in_pointers(cls):
            raise SaveError(
                f"cannot save a {cls.__name__}: it was resized, and its class does not say where "
                "the added pointers are. Use a class whose array has the full length."
            )
    elif not slots and cls.__dictoffset__:
        with contextlib.suppress(ValueError):  # As pickle writes it, for any receiver.
            unpickle, (_, (_, contents)) = obj.__reduce__()
            return (unpickle, (cls, ({}, contents))), ()
    owners = memory.owners_for(obj, session) if slots else []
    resolve = functools.partial(_target_of, owners, session)
    contents, pointers = memory.take_apart(obj, slots, resolve, session)
    return made("ctypes.data", cls, contents), pointers


@rebuilder("ctypes.data")
def _from_bytes(cls: Any, contents: bytes) -> Any:
    obj = type(cls).from_buffer_copy(cls, contents)
    if len(contents) > ctypes.sizeof(obj):
        ctypes.resize(obj, len(contents))
        ctypes.memmove(ctypes.addressof(obj), contents, len(contents))
    return obj


def _target_of(owners: list[Owners], session: Session, kind: Any, address: int) -> Any:
    if issubclass(kind, ctypes._SimpleCData) and kind._type_ == "O":
        held = [one.by_id[address] for one in owners if address in one.by_id]
        return (held[0] if held else None, _OBJECT) if held or address == id(None) else None
    if any(address in one.texts for one in owners):
        return Step(ctypes.create_unicode_buffer, ctypes.wstring_at(address)), 0
    if found := memory.target_of(address, owners, session):
        return found
    function = ctypes_functions.function_at(address, kind, owners, session)
    return function and (function, _CODE)


@rebuilder("ctypes.pointers")
def _set_pointers(obj: Any, pointers: tuple[tuple[int, Any, int | str], ...]) -> None:
    """Each field keeps all of the targets alive, since ctypes confuses a subclass's fields with
    those of its base."""
    if ctypes_layout.is_pointer(type(obj)):
        _keep(obj, pointers[0][1])
        ctypes.c_size_t.from_address(ctypes.addressof(obj)).value = _address_for(*pointers[0][1:])
        return
    keeper: Any = (ctypes.py_object * 2)()
    keeper[1] = pointers
    for offset, target, place in pointers:
        ctypes.c_size_t.from_buffer(keeper).value = _address_for(target, place)
        way: Any = ctypes_layout.way_to(type(obj), offset, ctypes_layout.is_pointer)
        *keys, last, kind = way
        holder, pointer = (
            functools.reduce(_part_of, keys, obj),
            type(kind).from_buffer(kind, keeper),
        )
        if isinstance(last, int):
            ctypes.Array.__setitem__(holder, last, pointer)
        else:
            last.field.__set__(holder, pointer)


def _part_of(holder: Any, key: Any) -> Any:
    return (
        ctypes.Array.__getitem__(holder, key) if isinstance(key, int) else key.field.__get__(holder)
    )


def _keep(pointer: Any, target: object) -> None:
    if getattr(pointer, "_type_", None) == "O":
        vars(ctypes._SimpleCData)["value"].__set__(pointer, target)
    else:
        ctypes.cast(pointer, ctypes.c_void_p)  # This gives it a table of what it keeps alive.
        pointer._objects.clear()
        pointer._objects["target"] = target


def _address_for(target: Any, place: int | str) -> int:
    if isinstance(place, int):
        return memory.address_of(target) + place
    return id(target) if place == _OBJECT else memory.word_at(ctypes.addressof(target))


def _as_view(view: Any, session: Session) -> Any:
    """It is reached through its owner's fields if it can be, since the owner then keeps alive what
    is assigned through it."""
    cls, found = type(view), memory.viewed_by(view, ctypes.sizeof(view), session)
    if found is None:
        return None
    owner, offset = found
    if issubclass(type(owner), if_imported.ndarray) and owner.flags.writeable:
        owner = Step(numpy.ravel, Step(numpy.asarray, owner), "K")
    elif (
        issubclass(type(owner), if_imported.ndarray | bytes)
        or type(owner).__module__ == "_cffi_backend"
    ):
        return None
    elif issubclass(type(owner), C_DATA) and not issubclass(cls, ctypes._SimpleCData):
        *keys, _ = ctypes_layout.way_to(type(owner), offset, lambda kind: kind is cls) or [None]
        # A field gives an array of characters as text.
        if keys and getattr(cls, "_type_", None) not in (ctypes.c_char, ctypes.c_wchar):
            return functools.reduce(_step_to_part, keys, owner).__reduction__
    return Step(getattr, cls, "from_buffer"), (owner, offset)


def _step_to_part(holder: Any, key: Any) -> Step:
    if isinstance(key, int):
        return steps.method(ctypes.Array, "__getitem__", holder, key)
    return steps.method(Step(getattr, key.holder, key.name), "__get__", holder)


@reducer(type(ctypes.byref(ctypes.c_int())))
def _reduce_reference(reference: Any, session: Session) -> Any:
    """What `byref` returns. Only its text tells its offset."""
    text = re.fullmatch(r"<cparam 'P' \((0x\w+)\)>", repr(reference))
    if text is None or not issubclass(type(reference._obj), C_DATA):
        return NotImplemented
    found = memory.target_of(int(text[1], 16), memory.owners_for(reference._obj, session), session)
    if found is None:
        memory.put_off_or_refuse("", session)
        return tuple, ()
    return made("ctypes.reference", reference._obj, *found)


@rebuilder("ctypes.reference")
def _refer_to(obj: Any, owner: Any, offset: int) -> Any:
    """The object is the owner, or a view of it."""
    return ctypes.byref(obj, memory.address_of(owner) + offset - ctypes.addressof(obj))
