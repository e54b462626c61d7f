"""The Python side of a value that C++ takes by reference: see `values/references.hpp`."""

import dataclasses
import marshal
from typing import Any, Generic, TypeVar

from ironpickle import _native
from ironpickle._base.lazy_numpy import if_imported, numpy
from ironpickle._base.stored_names import public

T = TypeVar("T")

_USE_A_CELL = "Pass an ironpickle.Reference of it, and read its value afterwards."


@public
@dataclasses.dataclass
class Reference(Generic[T]):
    """Stands for an `int&`, a `std::string&` and the like. Read and assign its `value`."""

    value: T


def _snapshot(value: Any) -> object:
    """Equal for values with the same contents, in which native objects count by identity.

    An unchanged argument is not copied back. That would undo the changes that were made to the
    original by another way, and would reset the members that its classes do not declare.
    """
    if isinstance(value, Reference):
        return _snapshot(value.value)
    if isinstance(value, if_imported.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if type(value) in {float, complex}:
        return marshal.dumps(value, 2)  # It tells -0.0 from 0.0, and NaN equals NaN.
    if isinstance(value, list | tuple | dict | set):
        items = list(value.items() if isinstance(value, dict) else value)
        is_flat = {*map(type, items)} <= {bool, int, float, str}
        return marshal.dumps(items, 2) if is_flat else [_snapshot(one) for one in items]
    return id(value) if _native.is_native(value) else 0, value


def _copy_back(target: Any, changed: Any) -> None:
    if isinstance(target, Reference):
        target.value = changed
    elif changed is None or isinstance(changed, if_imported.ndarray):
        _copy_into_array(target, changed)
    elif isinstance(target, list):
        target[:] = changed.items() if isinstance(changed, dict) else changed
    elif isinstance(changed, list):
        kind = type(target).__name__
        raise ValueError(f"C++ has put keys in a {kind} that Python takes as equal. {_USE_A_CELL}")
    else:
        target.clear()
        target.update(changed)


def _copy_into_array(target: Any, changed: Any) -> None:
    seen = _native.as_array(target)
    if seen is None or changed is None or seen.shape != changed.shape:
        raise ValueError(f"C++ has changed the shape of an array that it was passed. {_USE_A_CELL}")
    with numpy.errstate(all="ignore"):
        cast = changed.astype(seen.dtype)
    if cast.astype(changed.dtype).tobytes() != changed.tobytes():
        raise ValueError(
            f"C++ has put {changed.dtype} values in an array of {seen.dtype}. {_USE_A_CELL}"
        )
    writable = target if isinstance(target, if_imported.ndarray) else seen
    if writable.flags.writeable:
        writable[...] = cast
    if _native.as_array(target).tobytes() != cast.tobytes():
        raise ValueError(
            f"C++ has changed a {type(target).__name__} that cannot be written. {_USE_A_CELL}"
        )


_native.upcalls.reference = Reference
_native.upcalls.snapshot, _native.upcalls.copy_back = _snapshot, _copy_back
