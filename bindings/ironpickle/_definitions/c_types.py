"""Classes of `ctypes`, whose compiled metaclasses work out a layout from some attributes."""

import ctypes
import operator
from typing import Any

_DATA = ctypes.Structure.__mro__[1]
_LAYOUT = (
    *("_type_", "_length_", "_argtypes_", "_restype_", "_flags_"),
    *("_pack_", "_align_", "_layout_", "_anonymous_", "_swappedbytes_", "_fields_"),
)


def is_c_type(cls: type) -> bool:
    return issubclass(cls, _DATA)


def reduce_derived(cls: Any) -> Any:
    """ctypes makes a class such as `c_int * 3` once, and takes no copy for it. Otherwise None."""
    own = vars(cls)
    if cls.__base__ is ctypes.Array and "_length_" in own and cls._type_ * cls._length_ is cls:
        return operator.mul, (cls._type_, cls._length_)
    if cls.__base__ is ctypes._Pointer and "_type_" in own and ctypes.POINTER(cls._type_) is cls:
        return ctypes.POINTER, (cls._type_,)
    if "_argtypes_" in own and ctypes.CFUNCTYPE(cls._restype_, *cls._argtypes_) is cls:
        return ctypes.CFUNCTYPE, (cls._restype_, *cls._argtypes_)
    if own.get("__ctype_be__") is cls and own["__ctype_le__"] is not cls:
        return getattr, (own["__ctype_le__"], "__ctype_be__")
    return None


def layout_of(cls: type) -> dict[str, Any]:
    """Fields that may point back to the class are assigned later, with its other attributes."""
    layout = {name: vars(cls)[name] for name in _LAYOUT if name in vars(cls)}
    if any(_may_point_back(field[1]) for field in layout.get("_fields_", ())):
        del layout["_fields_"]
    return layout


def _may_point_back(cls: Any, is_behind_pointer: bool = False) -> bool:
    if cls is None:
        return False
    if issubclass(cls, ctypes.Structure | ctypes.Union):
        fields = getattr(cls, "_fields_", ())
        return is_behind_pointer or any(_may_point_back(field[1]) for field in fields)
    if issubclass(cls, ctypes.Array | ctypes._Pointer):
        return _may_point_back(cls._type_, is_behind_pointer or issubclass(cls, ctypes._Pointer))
    signature = getattr(cls, "_restype_", None), *getattr(cls, "_argtypes_", ())
    return any(_may_point_back(one, True) for one in signature)


def is_field(attribute: object) -> bool:
    return type(attribute).__name__ == "CField"
