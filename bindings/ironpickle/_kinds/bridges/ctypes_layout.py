"""Where the members and the pointers of a ctypes class lie."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ironpickle._base.errors import SaveError
from ironpickle._kinds.bridges.memory import C_FUNCTION, Slot

RECORDS = ctypes.Structure, ctypes.Union


class Member(NamedTuple):
    holder: type
    name: str
    kind: Any

    @property
    def field(self) -> Any:
        """None if a later member or an attribute has taken its name."""
        field = vars(self.holder).get(self.name)
        is_alone = [one[0] for one in vars(self.holder)["_fields_"]].count(self.name) == 1
        return field if is_alone and is_field(field) else None


def is_field(attribute: object) -> bool:
    return type(attribute).__name__ == "CField"


def is_pointer(cls: Any) -> bool:
    if issubclass(cls, ctypes._SimpleCData):
        return cls._type_ in "PzZO"
    return issubclass(cls, ctypes._Pointer | C_FUNCTION)


def members_of(cls: type) -> Iterator[Member]:
    """Without its bit fields."""
    for holder in reversed(cls.__mro__) if issubclass(cls, RECORDS) else ():
        for name, kind, *bits in vars(holder).get("_fields_", ()):
            if not bits:
                yield Member(holder, name, kind)


def slots_of(cls: Any) -> list[Slot]:
    if is_pointer(cls):
        return [Slot(0, cls)]
    if issubclass(cls, ctypes.Array):
        inner, size = slots_of(cls._type_), ctypes.sizeof(cls._type_)
        indices = range(cls._length_ if inner else 0)
        return [slot.inside(index * size, f"[{index}]") for index in indices for slot in inner]
    slots = []
    for member in members_of(cls):
        if not (inner := slots_of(member.kind)):
            continue
        if (field := member.field) is None:
            raise SaveError(
                f"cannot save a {cls.__name__}: its field {member.name} holds a pointer, and has "
                "the name of another field or attribute. Give it a name of its own."
            )
        is_certain = not issubclass(cls, ctypes.Union)
        slots += [slot.inside(field.offset, f".{member.name}", is_certain) for slot in inner]
    return slots


def may_end_in_pointers(cls: Any) -> bool:
    """Whether what `ctypes.resize` adds to an instance is likely to hold some."""
    if members := list(members_of(cls)):
        return not is_pointer(members[-1].kind) and may_end_in_pointers(members[-1].kind)
    return bool(slots_of(cls._type_ if issubclass(cls, ctypes.Array) else cls))


def way_to(cls: Any, offset: int, is_wanted: Callable[[Any], bool]) -> list[Any] | None:
    """The members and indices that lead to a part at that offset, and then that part's class."""
    if offset == 0 and is_wanted(cls):
        return [cls]
    parts: list[tuple[Any, Any, int]]
    if issubclass(cls, ctypes.Array):
        index, rest = divmod(offset, ctypes.sizeof(cls._type_) or 1)
        parts = [(index, cls._type_, rest)] if index < cls._length_ else []
    else:
        fields = ((one, one.field) for one in members_of(cls))
        parts = [(one, one.kind, offset - field.offset) for one, field in fields if field]
    for key, kind, rest in parts:
        if 0 <= rest < ctypes.sizeof(kind) and (way := way_to(kind, rest, is_wanted)):
            return [key, *way]
    return None
