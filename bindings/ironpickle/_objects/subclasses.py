"""Python subclasses of native classes: what they may do, and the list of them."""

import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base.display import printable

by_name: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()

_TO_OVERRIDE = (
    "Python overrides the virtuals that IRONPICKLE_VIRTUALS names, which must include every pure "
    "one. The class must override any that two of its bases have, make none private without "
    "IRONPICKLE_FRIEND, and hide none behind another overload."
)


def name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_subclass(cls: type) -> bool:
    return hasattr(cls, "__native_type__") and "__native_type__" not in vars(cls)


def record(cls: type, *, defined_here: bool) -> None:
    """Lists a class in the registry. Only a new definition takes the name from an older class."""
    if defined_here or name_of(cls) not in by_name:
        by_name[name_of(cls)] = cls


def check(cls: type) -> None:
    """Refuses a subclass that C++ would not treat as Python does."""
    natives = [base for base in cls.__mro__ if "__native_type__" in vars(base)]
    base = natives[0]
    for other in natives:
        if other not in base.__mro__:
            raise TypeError(
                f"{cls.__name__} cannot derive from both {base.__name__} and {other.__name__}: an "
                "object has one C++ half. Declare a C++ class that derives from both, and subclass "
                "that, or hold one of them in an attribute."
            )

    traits = _native.traits_of(vars(base)["__native_type__"])
    needs_overrides = "abstract" in traits or "layer" in traits
    if "sealed" in traits or (needs_overrides and "extensible" not in traits):
        raise TypeError(
            f"{cls.__name__} cannot derive from {base.__name__}: that C++ class is final or "
            f"sealed, or it has a virtual function that Python cannot override. {_TO_OVERRIDE}"
        )
    for owner in cls.__mro__[: cls.__mro__.index(base)]:
        for name in vars(owner):
            check_attribute(cls, name)


def check_attribute(cls: Any, name: str) -> None:
    if name in cls.__native_virtuals__:
        if is_subclass(cls) and "extensible" in _native.traits_of(cls.__native_type__):
            return
        remedy = _TO_OVERRIDE if is_subclass(cls) else "Override it in a subclass."
        raise TypeError(f"C++ would not see a new {cls.__name__}.{printable(name)}. {remedy}")
    for base in cls.__mro__:
        if name in vars(base).get("__native_members__", ()):
            is_field = isinstance(vars(base)[name], _native.Field)
            remedy = "Assign to it in __init__." if is_field else _TO_OVERRIDE
            raise TypeError(
                f"{cls.__name__} cannot replace {base.__name__}.{printable(name)}, because C++ "
                f"would go on using its own. {remedy}"
            )


def _is_overridden(cls: type, name: str) -> bool:
    owner = next((base for base in cls.__mro__ if name in vars(base)), None)
    return owner is not None and "__native_type__" not in vars(owner)


_native.upcalls.is_overridden = _is_overridden
_native.upcalls.subclasses, _native.upcalls.subclass_name = by_name, name_of
