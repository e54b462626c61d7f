"""Classes of `ctypes`, whose compiled metaclasses work out a layout from some attributes.

A structure takes its `_fields_` once, and before anything needs its size. Structures that point to
each other are therefore made together: first their skeletons, and then their fields, in an order in
which C could declare them. Only after that does any of them get its other attributes.
"""

import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any

from ironpickle._base.lazy_numpy import numpy
from ironpickle._base.rebuilders import finish, rebuilder
from ironpickle._kinds.bridges.ctypes_layout import RECORDS
from ironpickle._kinds.bridges.memory import C_DATA
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_LAYOUT = (
    *("_type_", "_length_", "_argtypes_", "_restype_", "_flags_"),
    *("_pack_", "_align_", "_layout_", "_anonymous_", "_swappedbytes_", "_fields_"),
)
_USES_ERRNO = ctypes.CFUNCTYPE(None, use_errno=True)._flags_ & ~ctypes.CFUNCTYPE(None)._flags_
_WITH_ERRNO = functools.partial(ctypes.CFUNCTYPE, use_errno=True)


def is_c_type(cls: type) -> bool:
    return issubclass(cls, C_DATA)


def reduce_derived(cls: Any) -> Any:
    """ctypes makes a class such as `c_int * 3` once, and takes no copy for it. Otherwise None."""
    own = vars(cls)
    if cls.__base__ is ctypes.Array and "_length_" in own and cls._type_ * cls._length_ is cls:
        return operator.mul, (cls._type_, cls._length_)
    if cls.__base__ is ctypes._Pointer and "_type_" in own and ctypes.POINTER(cls._type_) is cls:
        # Its own module is `_ctypes` in some versions of Python, and not in others.
        return Step(getattr, ctypes, "POINTER"), (cls._type_,)
    if "_argtypes_" in own and "_restype_" in own and "_flags_" in own:
        prototype = _WITH_ERRNO if cls._flags_ & _USES_ERRNO else ctypes.CFUNCTYPE
        if prototype(cls._restype_, *cls._argtypes_) is cls:
            return prototype, (cls._restype_, *cls._argtypes_)
    if own.get("__ctype_be__") is cls and own["__ctype_le__"] is not cls:
        return getattr, (own["__ctype_le__"], "__ctype_be__")
    if "_ndim_" in own and cls.__base__.__module__.startswith("numpy.ctypeslib"):
        return numpy.ctypeslib.ndpointer, (cls._dtype_, cls._ndim_, cls._shape_, cls._flags_)
    return None


def layout_of(cls: type) -> dict[str, Any]:
    """Without fields that may point back to the class, which `laid_out` assigns."""
    layout = {name: vars(cls)[name] for name in _LAYOUT if name in vars(cls)}
    if any(_may_point_back(field[1]) for field in layout.get("_fields_", ())):
        del layout["_fields_"]
    return layout


def _may_point_back(cls: Any, is_behind_pointer: bool = False) -> bool:
    if not isinstance(cls, type):
        return False
    if issubclass(cls, RECORDS):
        fields = (field for base in cls.__mro__ for field in vars(base).get("_fields_", ()))
        return is_behind_pointer or any(_may_point_back(field[1]) for field in fields)
    if issubclass(cls, ctypes.Array | ctypes._Pointer):
        is_pointer = issubclass(cls, ctypes._Pointer)
        return _may_point_back(getattr(cls, "_type_", None), is_behind_pointer or is_pointer)
    signature = getattr(cls, "_restype_", None), *getattr(cls, "_argtypes_", ())
    return any(_may_point_back(one, True) for one in signature)


class _Written:
    """Of one pass, so that the classes of a group share these steps."""

    def __init__(self) -> None:
        self.skeletons: dict[type, Step] = {}
        self.fields: dict[type, Step] = {}


def laid_out(cls: type, skeleton_of: Callable[[type], Any], session: Session) -> Any:
    """The reduction of its skeleton, with its fields."""
    if not _may_point_back(cls):
        return skeleton_of(cls)
    written, waiting = session.kept(_Written), [cls]
    ordered: dict[type, Step] = {}

    def bare(kind: Any, needs_size: bool) -> Any:
        """What loads as that class, which may have no attributes yet."""
        if type(kind) is tuple:
            return tuple(bare(one, needs_size) for one in kind)
        if not _may_point_back(kind) or session.goes_by_reference(kind):
            return kind
        is_array = issubclass(kind, ctypes.Array)
        if derived := reduce_derived(kind):
            return Step(derived[0], *bare(derived[1], is_array))
        make, (name, its_id, metaclass, title, bases, namespace, *more) = skeleton_of(kind)
        namespace = {key: bare(one, is_array) for key, one in namespace.items()}
        step = Step(make, name, its_id, metaclass, title, bare(bases, True), namespace, *more)
        step = written.skeletons.setdefault(kind, step)
        if "_fields_" in vars(kind) and kind not in ordered:
            if needs_size:
                own = vars(kind)["_fields_"]
                fields = tuple((one[0], bare(one[1], True), *one[2:]) for one in own)
                assigning = Step(finish, step, ("ctypes.fields", type(own) is list, fields))
                ordered[kind] = written.fields.setdefault(kind, assigning)
            else:
                waiting.append(kind)
        return step

    for kind in waiting:
        bare(kind, True)
    return operator.getitem, ((*ordered.values(), bare(cls, True)), -1)


@rebuilder("ctypes.fields")
def _set_fields(cls: Any, is_list: bool, fields: tuple[Any, ...]) -> None:
    if "_fields_" not in vars(cls):
        cls._fields_ = list(fields) if is_list else fields
