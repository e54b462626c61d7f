"""A class without its attributes, which can then refer to it: what it needs, and how it is made."""

import abc
import collections
import contextlib
import enum
import operator
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any

from ironpickle._base import stock, versions
from ironpickle._definitions import annotations, c_types, structs
from ironpickle._kinds import pytrees
from ironpickle._kinds.bridges import wrapped
from ironpickle._kinds.bridges.ctypes_layout import is_field

_AUTOMATIC = {
    *("__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__classdictcell__"),
    "__msgspec_cache__",
}
_TAKE_CARE = {annotations.EVALUATOR, annotations.CACHE, "__module__"}
_MEMBER_FIELDS = {"_name_", "_value_", "_sort_order_", "__objclass__", "_inverted_"}
# Mixed-in types that are made empty, and then filled.
_FILLED = list, dict, set, bytearray, collections.deque
_ENUM_TABLES = {
    "_hashable_values_",
    "_member_map_",
    "_member_names_",
    "_member_type_",
    "_unhashable_values_",
    "_unhashable_values_map_",
    "_value2member_map_",
}


def attributes_of(cls: type) -> dict[str, Any]:
    """Those that the skeleton lacks. Names are copied, or interning would change the bytes."""
    skipped = _AUTOMATIC
    if issubclass(cls, enum.Enum):
        skipped = skipped | _ENUM_TABLES | cls.__members__.keys()
    own = dict(vars(cls))
    if structs.is_struct(cls):
        own |= structs.hidden_attributes(cls)
    elif c_types.is_c_type(cls):
        own = {name: value for name, value in own.items() if not is_field(value)}
    annotations.normalize(cls, own)
    for name, home in _stock_hooks_of(cls):
        if name in own and _home_of(own[name]) == home:
            del own[name]
    if type(names := own.get("__static_attributes__")) is tuple:
        own["__static_attributes__"] = tuple(map(stock.copied, names))
    items = sorted(own.items(), key=lambda item: item[0] if item[0].endswith("__") else "~")
    return {
        "".join(name): value
        for name, value in items
        if name not in skipped and not _is_slot(cls, value)
    }


def _stock_hooks_of(cls: type) -> Iterator[tuple[str, str]]:
    """What the standard library may have put in the class, and from which module. That works with
    its own version's private functions, and the skeleton gets the receiver's."""
    if "_is_protocol" in vars(cls):
        yield "__subclasshook__", "typing"
    if _is_generic_named_tuple(cls.__bases__, vars(cls)):
        yield "__class_getitem__", "typing"
    if issubclass(cls, enum.Enum):
        yield "_generate_next_value_", "enum"


def _is_generic_named_tuple(bases: tuple[Any, ...], own: Mapping[str, Any]) -> bool:
    return typing.Generic in bases and typing.NamedTuple in own.get("__orig_bases__", ())


def _home_of(hook: object) -> object:
    owner = getattr(hook, "__objclass__", None) or getattr(hook, "__func__", hook)
    return getattr(owner, "__module__", None)


def assign(cls: type, name: str, value: object) -> None:
    """Python drops `__firstlineno__` when `__module__` is set, and ctypes takes `_fields_` once."""
    if type(cls) is type and name not in _TAKE_CARE:
        setattr(cls, name, value)
        return
    own = vars(cls)
    is_guarded = type(cls) is not type and wrapped.is_swigs_builtin(cls)
    put = wrapped.set_in_class if is_guarded else setattr
    if is_guarded and name == annotations.CACHE:
        put(cls, "__annotations__", value)
    elif name in (annotations.EVALUATOR, annotations.CACHE):
        annotations.give(cls, name, value)
    elif name == "__module__" and (line := own.get("__firstlineno__")) is not None:
        put(cls, name, value)
        put(cls, "__firstlineno__", line)
    elif not (name == "_fields_" and name in own and c_types.is_c_type(cls)):
        put(cls, name, value)


def remove(cls: type, name: str) -> None:
    if name == annotations.EVALUATOR:
        vars(type)["__annotations__"].__set__(cls, {})  # This drops the evaluator and its cache.
    elif wrapped.is_swigs_builtin(cls):
        wrapped.set_in_class(cls, name)
    else:
        delattr(cls, name)


def _is_slot(cls: type, value: Any) -> bool:
    return type(value) is types.MemberDescriptorType and value.__objclass__ is cls


def namespace_of(cls: type) -> dict[str, Any]:
    """What a class must have from its start."""
    own = vars(cls)
    namespace: dict[str, Any] = {
        "__module__": cls.__module__,
        "__qualname__": "".join(cls.__qualname__),
    }
    if "__orig_bases__" in own:
        namespace["__orig_bases__"] = own["__orig_bases__"]
    if isinstance(own.get("__dict__"), property):
        namespace["__dict__"] = own["__dict__"]
    if structs.is_struct(cls):
        return namespace
    if versions.HAS_LAZY_ANNOTATIONS and "__annotations__" in own:
        namespace["__annotations__"] = {}  # An assignment would put them under another name.
    if c_types.is_c_type(cls):
        namespace |= c_types.layout_of(cls)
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


def skeleton(
    metaclass: Any,
    name: str,
    bases: tuple[Any, ...],
    namespace: dict[str, Any],
    keywords: dict[str, Any],
    for_hooks: tuple[dict[str, Any], dict[str, Any]],
) -> type:
    """`for_hooks` has more attributes and keywords, for a metaclass or an `__init_subclass__`. If
    those hooks raise, they are tried with neither, and then the class is made without them."""
    namespace = {sys.intern(key): value for key, value in namespace.items()}
    if _is_generic_named_tuple(bases, namespace):
        namespace["__class_getitem__"] = vars(typing.Generic)["__class_getitem__"]
    for attributes, more in [for_hooks, ({}, {})] if any(for_hooks) else [for_hooks]:
        body = namespace | {sys.intern(key): value for key, value in attributes.items()}
        with contextlib.suppress(Exception):
            options = {"metaclass": metaclass, **more, **keywords}
            return types.new_class(name, bases, options, operator.methodcaller("update", body))

    plain: Any = next(base for base in metaclass.__mro__ if _is_plain(base))
    stop = _StopBeforeHooks()
    try:
        plain.__new__(metaclass, name, bases, {**namespace, "__stop__": stop}, **keywords)
    except BaseException:  # Python 3.11 wraps it in a RuntimeError.
        if not hasattr(stop, "cls"):
            raise
    cls = vars(stop).pop("cls")
    type.__delattr__(cls, "__stop__")
    if isinstance(cls, abc.ABCMeta):
        abc._abc_init(cls)  # type: ignore[attr-defined]
    if issubclass(cls, typing.Generic):
        cls.__parameters__ = _type_parameters(namespace.get("__orig_bases__", ()))
    plain.__init__(cls, name, bases, namespace)
    return cls  # type: ignore[no-any-return]


def _type_parameters(bases: tuple[Any, ...]) -> tuple[Any, ...]:
    """What typing's own hook would set. The message may hold `Box[int]` before the attributes."""
    aliases = [base for base in bases if typing.get_origin(base)]
    listed = [one for one in aliases if one.__origin__ in (typing.Generic, typing.Protocol)]
    return tuple(dict.fromkeys(name for one in listed or aliases for name in one.__parameters__))


def members_of(cls: Any) -> dict[str, tuple[Any, ...]]:
    """Each member's value, and the arguments that make it as its mixed-in type, if they are known.
    A container has its items too.

    A custom `__new__` may have made it from anything, so it cannot be made again from its value.
    """
    kind = cls._member_type_

    def making(member: Any) -> tuple[Any, ...]:
        if issubclass(kind, _FILLED):
            return (), list(kind.items(member) if issubclass(kind, dict) else kind.__iter__(member))
        if hasattr(kind, "__getnewargs__"):
            return (tuple(kind.__getnewargs__(member)),)
        if issubclass(kind, frozenset):
            return ((list(kind.__iter__(member)),),)
        return (() if kind.__new__ is object.__new__ else None,)

    return {name: (one._value_, *making(one)) for name, one in cls.__members__.items()}


def member_attributes(cls: Any) -> dict[str, dict[str, Any]]:
    """Those of each member of an enum, with the slots of its mixed-in type."""

    def own(member: object) -> dict[str, Any]:
        state = object.__getstate__(member) if hasattr(cls._member_type_, "__slots__") else None
        attributes = vars(member) | (state[1] if isinstance(state, tuple) else {})
        return {key: value for key, value in attributes.items() if key not in _MEMBER_FIELDS}

    return {name: own(member) for name, member in cls.__members__.items()}


def assign_to_member(member: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        slot = getattr(type(member)._member_type_, name, None)  # type: ignore[attr-defined]
        if type(slot) is types.MemberDescriptorType:
            slot.__set__(member, value)
        else:
            vars(member)[name] = value


def hidden_parts(cls: type) -> object:
    """What travels with a class, and is not among its own attributes."""
    if issubclass(cls, enum.Enum):
        return member_attributes(cls)
    if structs.is_struct(cls):
        return structs.hidden_attributes(cls)
    return pytrees.entries_of(cls) or None


def _fill(member: Any, kind: Any, items: list[Any]) -> None:
    if issubclass(kind, dict):
        for key, value in items:
            kind.__setitem__(member, key, value)
    else:
        next(base for base in _FILLED if issubclass(kind, base)).__init__(member, items)


def enum_skeleton(
    metaclass: Any,
    name: str,
    bases: tuple[Any, ...],
    start: dict[str, Any],
    members: dict[str, Any],
) -> type:
    def __new__(cls: Any, key: str) -> Any:
        value, arguments, *items = members[key]
        if arguments is None:
            arguments = value.__reduce__()[1] if isinstance(value, cls._member_type_) else (value,)
        member = cls._member_type_.__new__(cls, *arguments)
        if items:
            _fill(member, cls._member_type_, *items)
        member._value_ = value
        return member

    namespace = metaclass.__prepare__(name, bases)
    methods = {"__new__": __new__, "__init__": lambda self, *_: None}
    for key, value in (start | methods | {key: key for key in members}).items():
        namespace[key] = value
    cls: type = metaclass.__new__(metaclass, name, bases, namespace)
    return cls


def _is_plain(metaclass: Any) -> bool:
    return not any(
        isinstance(method, types.FunctionType) for method in (metaclass.__new__, metaclass.__init__)
    )


class _StopBeforeHooks(BaseException):
    """Python calls `__set_name__` once a class is complete, just before `__init_subclass__`.

    As an attribute of the class, this takes the class at that point, and stops its creation there.
    """

    cls: type

    def __set_name__(self, cls: type, name: str) -> None:
        self.cls = cls
        raise self
