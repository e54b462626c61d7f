"""The classes that SWIG and Boost.Python make for C++ types, as against their Python subclasses."""

import ctypes
from typing import Any

from ironpickle._base import origins
from ironpickle._base.errors import SaveError
from ironpickle._base.mixed_errors import also

BOOST = "Boost.Python"
SWIG_METACLASS = "SwigPyObjectType"
_PY_TP_SETATTRO = 69


def is_boost_enum(cls: type) -> bool:
    base = cls.__base__
    return base is not None and base.__name__ == "enum" and base.__module__ == BOOST


def is_boosts(cls: Any) -> bool:
    if type(cls) is type:
        return is_boost_enum(cls)
    own = vars(cls) if issubclass(type(cls), type) and type(cls).__module__ == BOOST else {}
    return "__instance_size__" in own or type(own.get("__reduce__")).__module__ == BOOST


def is_swigs_builtin(cls: type) -> bool:
    setter = type(cls).__setattr__
    return getattr(getattr(setter, "__objclass__", None), "__name__", "") == SWIG_METACLASS


def set_in_class(cls: type, name: str, *value: object) -> None:
    """Sets an attribute as `type` does, or with no value deletes it. The metaclass of SWIG's
    built-in types allows neither, and Python lets nothing but C go around it."""
    slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    address = slot(("PyType_GetSlot", ctypes.pythonapi))(type, _PY_TP_SETATTRO)
    setter = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.py_object] * 3)(address)
    setter(*(ctypes.py_object(*one) for one in ([cls], [name], value)))


def _is_wrapped(cls: type) -> bool:
    return "thisown" in vars(cls) or is_boosts(cls)


def base_of(cls: type) -> Any:
    """The nearest one, if there is any."""
    return next(filter(_is_wrapped, cls.__mro__), None)


def has_one_native_half(cls: type, base: type) -> bool:
    return all(one in base.__mro__ for one in cls.__mro__ if _is_wrapped(one))


def is_users_subclass(cls: type, base: type) -> bool:
    """A library's own subclasses were written against pickle, and so is a class with two bases."""
    is_users = cls is not base and not origins.is_installed(cls.__module__)
    return is_users and has_one_native_half(cls, base)


def name_of(base: type) -> str:
    return f"{base.__module__}.{base.__qualname__}"


def lacks_state(cls: type, base: type) -> SaveError:
    native = name_of(base)
    return also(SaveError, TypeError)(
        f"cannot save a {cls.__name__}: its native class {native} does not export its state. Say "
        f"how to build one, with ironpickle.register({native}, lambda obj: ({native}, "
        "(its, constructor, arguments)))."
    )


def require_whole(cls: type, reduced: Any) -> None:
    """These tools let the constructor of any C++ class run on an instance, whatever its class."""
    make = reduced[0] if isinstance(reduced, tuple) else None
    if make is cls or make not in cls.__mro__ or (base := base_of(cls)) is None:
        return
    if not issubclass(make, base) or not has_one_native_half(cls, base):
        raise SaveError(
            f"cannot save a {cls.__name__}: its reducer builds a {name_of(make)}, which is only a "
            f"part of it. Give {cls.__name__} a reducer of its own, with ironpickle.register."
        )
