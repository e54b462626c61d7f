"""Classes that go by value. A process has one class for each, which later messages update.

A message has a digest for each data attribute, and one for all methods. The receiver applies only
what the sender has changed, so its own counters and caches stay. The defining process applies none.
"""

import abc
import dataclasses
import enum
import os
import types
import weakref
from typing import TYPE_CHECKING, Any

from ironpickle import _cloudpickle, _fingerprint, _native
from ironpickle._kinds import foreign, made, rebuilder, then
from ironpickle._kinds.skeletons import enum_skeleton, skeleton

if TYPE_CHECKING:
    from ironpickle._session import Session

_METHODS = ""
_METHOD_TYPES = types.FunctionType, classmethod, staticmethod, property
_AUTOMATIC = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__annotate_func__"}
_ENUM_TABLES = {
    "_generate_next_value_",
    "_hashable_values_",
    "_member_map_",
    "_member_names_",
    "_member_type_",
    "_unhashable_values_",
    "_unhashable_values_map_",
    "_value2member_map_",
}
_MEMBER_FIELDS = {"_name_", "_value_", "_sort_order_", "__objclass__", "_inverted_"}


@dataclasses.dataclass
class _History:
    """The last state that crossed. A forked child has its parent's, and is not the definer."""

    definer: int | None
    names: set[str]
    digests: dict[str, int] = dataclasses.field(default_factory=dict)


_histories: weakref.WeakKeyDictionary[type, _History] = weakref.WeakKeyDictionary()


def reduce_class(cls: type, session: "Session") -> Any:
    if session.goes_by_reference(cls):
        return session.needs.reduce(cls) or NotImplemented
    if _native.is_compiled(cls):
        return _cloudpickle.reduce_builtin_class(cls) or foreign.reduce_hidden_class(cls, session)
    if session.connection and (
        known := session.connection.refer_to(cls, _fingerprint.with_classes(cls))
    ):
        return known

    foreign.note_metaclasses(cls, session)
    attributes = _attributes_of(cls)
    digests = {name: _fingerprint.of(value) for name, value in _grouped(attributes).items()}
    if cls not in _histories:
        is_ours = not _cloudpickle.has_id(cls) or foreign.is_named(cls)
        _histories[cls] = _History(os.getpid() if is_ours else None, set())
    if _histories[cls].definer == os.getpid():
        _histories[cls] = _History(os.getpid(), set(attributes), digests)

    header = _cloudpickle.id_of(cls), type(cls), cls.__name__, cls.__bases__
    if not issubclass(cls, enum.Enum):
        reduced = made("class", *header, _namespace_of(cls))
        return then(reduced, "class.state", attributes, digests, virtual_subclasses(cls), {})
    members = cls.__members__.items()
    values = {name: member._value_ for name, member in members}
    extras = {
        name: {key: value for key, value in vars(member).items() if key not in _MEMBER_FIELDS}
        for name, member in members
    }
    reduced = made("enum", *header, _namespace_of(cls) | values)
    return then(reduced, "class.state", attributes, digests, virtual_subclasses(cls), extras)


@rebuilder("class")
def _rebuild_class(class_id: str, *definition: Any) -> type:
    known = _cloudpickle.class_with(class_id)
    return known if known is not None else _cloudpickle.track(class_id, skeleton(*definition))


@rebuilder("enum")
def _rebuild_enum(class_id: str, *definition: Any) -> type:
    known = _cloudpickle.class_with(class_id)
    return known if known is not None else _cloudpickle.track(class_id, enum_skeleton(*definition))


@rebuilder("class.state")
def _update_class(
    cls: Any,
    attributes: dict[str, Any],
    digests: dict[str, int],
    registered: list[type],
    member_attributes: dict[str, dict[str, Any]],
) -> None:
    history = _histories.get(cls) or _History(None, set(_attributes_of(cls)))
    if history.definer == os.getpid():
        return
    changed = {name for name, digest in digests.items() if history.digests.get(name) != digest}
    if changed and history.digests:
        # What this process changed, and then sent to itself, is no change of the sender's.
        own = _grouped(_attributes_of(cls))
        changed -= {
            name for name in changed & own.keys() if _fingerprint.of(own[name]) == digests[name]
        }

    for name, value in attributes.items():
        if (name if name in digests else _METHODS) in changed:
            setattr(cls, name, value)
    for name in history.names & vars(cls).keys() - attributes.keys() - {"__doc__", "__module__"}:
        delattr(cls, name)
    for subclass in registered:
        cls.register(subclass)
    if not history.digests:
        for name, extra in member_attributes.items():
            vars(cls.__members__[name]).update(extra)
    kept = {name: history.digests.get(name, 0) for name in digests}
    _histories[cls] = _History(
        None, set(attributes), kept | {name: digests[name] for name in changed}
    )


def virtual_subclasses(cls: type) -> list[type]:
    if not isinstance(cls, abc.ABCMeta):
        return []
    registry = abc._get_dump(cls)[0]  # type: ignore[attr-defined]
    return [subclass for reference in registry if (subclass := reference()) is not None]


def _attributes_of(cls: type) -> dict[str, Any]:
    """Those that the skeleton lacks. Names are copied, or interning would change the bytes."""
    skipped = _AUTOMATIC
    if issubclass(cls, enum.Enum):
        skipped = skipped | _ENUM_TABLES | cls.__members__.keys()
    items = sorted(vars(cls).items(), key=lambda item: item[0] if item[0].endswith("__") else "~")
    return {
        "".join(name): value
        for name, value in items
        if name not in skipped and not _is_slot(cls, value)
    }


def _grouped(attributes: dict[str, Any]) -> dict[str, Any]:
    methods = {name: one for name, one in attributes.items() if type(one) in _METHOD_TYPES}
    data = {name: one for name, one in attributes.items() if name not in methods}
    return {_METHODS: methods, **data}


def _is_slot(cls: type, value: Any) -> bool:
    return type(value) is types.MemberDescriptorType and value.__objclass__ is cls


def _namespace_of(cls: type) -> dict[str, Any]:
    """What a class must have from its start."""
    own = vars(cls)
    namespace = {"__module__": cls.__module__, "__qualname__": "".join(cls.__qualname__)}
    if "__orig_bases__" in own:
        namespace["__orig_bases__"] = own["__orig_bases__"]
    if isinstance(own.get("__dict__"), property):
        namespace["__dict__"] = own["__dict__"]
    # Stock cloudpickle leaves a class with `__slots__` that it does not have.
    slots = own.get("__slots__")
    names = [slots] if isinstance(slots, str) else list(slots or ())
    declared = {name for name in names if name not in ("__dict__", "__weakref__")}
    real = [value for value in own.values() if _is_slot(cls, value)]
    has_stray_dict = (
        type(own.get("__dict__")) is types.GetSetDescriptorType and "__dict__" not in names
    )
    if slots is not None and len(real) == len(declared) and not has_stray_dict:
        namespace["__slots__"] = slots
    return namespace
