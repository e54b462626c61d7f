"""Python subclasses of native classes: what they may do, and the list of them."""

import weakref

from ironpickle import _native
from ironpickle._base.display import printable
from ironpickle._objects import attributes

by_name: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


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
                "object has one C++ half. Hold one of them in an attribute."
            )

    traits = _native.traits_of(vars(base)["__native_type__"])
    if "sealed" in traits or ("extensible" not in traits and traits & {"layer", "abstract"}):
        raise TypeError(
            f"{cls.__name__} cannot derive from {base.__name__}: that C++ class is final or "
            "sealed, or it has a virtual function that Python cannot override. Hold one in an "
            "attribute, or bind the class with a pybind11 trampoline."
        )
    for owner in cls.__mro__[: cls.__mro__.index(base)]:
        for name in vars(owner):
            check_attribute(cls, name)


def check_attribute(cls: type, name: str) -> None:
    if name == "forward" and attributes.is_native_layer(cls):
        raise TypeError(
            f"C++ would not see a new {cls.__name__}.forward. Override it in a subclass."
        )
    for base in cls.__mro__:
        if name in vars(base).get("__native_members__", ()):
            is_field = isinstance(vars(base)[name], _native.Field)
            remedy = "Assign to it in __init__" if is_field else "Only forward can be overridden"
            raise TypeError(
                f"{cls.__name__} cannot replace {base.__name__}.{printable(name)}, because C++ "
                f"would go on using its own. {remedy}."
            )


_native.upcalls.subclasses, _native.upcalls.subclass_name = by_name, name_of
