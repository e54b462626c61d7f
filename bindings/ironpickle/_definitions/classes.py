"""Classes that go by value.

A class's methods and attributes may refer back to it. So the pickle first makes a skeleton, an
empty class with the right name and bases, and then gives it its attributes. A class has one id in
every process, and a process that has it already uses its own in place of a new skeleton.
"""

import abc
import enum
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._definitions import skeletons, updates
from ironpickle._kinds import foreign
from ironpickle._reducing.dispatch import Family, finder
from ironpickle._reducing.session import Session

_MEMBER_FIELDS = {"_name_", "_value_", "_sort_order_", "__objclass__", "_inverted_"}


def _reduce_class(cls: type, session: Session) -> Any:
    session.manifest.definitions.append(cls)
    if session.goes_by_reference(cls):
        return session.manifest.refer_to(cls) or NotImplemented
    if _native.is_compiled(cls):
        return stock.reduce_builtin_class(cls) or foreign.reduce_hidden_class(cls, session)
    connection = session.destination.connection
    if connection and (known := connection.refer_to_class(cls)):
        return known

    foreign.note_metaclasses(cls, session)
    class_id = stock.id_of(cls, is_ours=stock.is_named(cls))
    definition = class_id, type(cls), cls.__name__, cls.__bases__, skeletons.namespace_of(cls)
    attributes = skeletons.attributes_of(cls)
    digests = updates.digests_of(attributes)
    author = updates.author_of(cls, attributes, digests)
    state = author, attributes, digests, virtual_subclasses(cls)
    if not issubclass(cls, enum.Enum):
        return then(made("class", *definition), "class.state", *state, {})
    extras = {
        name: {key: value for key, value in vars(member).items() if key not in _MEMBER_FIELDS}
        for name, member in cls.__members__.items()
    }
    return then(made("enum", *definition, skeletons.members_of(cls)), "class.state", *state, extras)


@rebuilder("class")
def _rebuild_class(class_id: str, *definition: Any) -> type:
    return _known_or_new(class_id, skeletons.skeleton, definition)


@rebuilder("enum")
def _rebuild_enum(class_id: str, *definition: Any) -> type:
    return _known_or_new(class_id, skeletons.enum_skeleton, definition)


def _known_or_new(class_id: str, make: Any, definition: tuple[Any, ...]) -> type:
    known = stock.class_with(class_id)
    return known if known is not None else stock.track(class_id, make(*definition))


def virtual_subclasses(cls: type) -> list[type]:
    if not isinstance(cls, abc.ABCMeta):
        return []
    registry = abc._get_dump(cls)[0]  # type: ignore[attr-defined]
    return [subclass for reference in registry if (subclass := reference()) is not None]


finder(Family.CLASSES)(lambda cls: _reduce_class)
_native.upcalls.virtual_subclasses = virtual_subclasses
