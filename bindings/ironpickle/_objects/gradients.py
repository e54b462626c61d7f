"""Python's part in a layer's `backward`: which one a class has, and how it names a parameter."""

import functools
from collections.abc import Callable
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.lazy_numpy import Array, if_imported
from ironpickle._objects.containers import FieldList
from ironpickle._objects.layer_arrays import members_of


def gradient_of(layer: object, member: object) -> Array:
    if isinstance(member, FieldList) and member._owner is not None:
        layer, member = member._owner, member._field.name
    if isinstance(member, str):
        if (found := members_of(layer)[0].get(member)) is None:
            raise ValueError(f"this {type(layer).__name__} has no array or C++ number {member!r}.")
        member = found.array
    array = member if isinstance(member, if_imported.ndarray) else adapters.values_of(member)
    if array is None:
        raise TypeError(
            f"gradient_of was given a {type(member).__name__}, which has no identity. Give it an "
            'array of the layer, or the name of a C++ member, as in gradient_of("bias").'
        )
    return _native.gradient_of(array)


def native_backward(
    declared: Callable[..., Any] | None, layer: object, /, *args: Any, **keywords: Any
) -> Any:
    """A `method` of that name may have keywords and overloads. Outside a backward pass, the
    gradients of the parameters are dropped."""
    method = declared if declared and (keywords or len(args) != 2) else _native.backward
    work = functools.partial(method, layer, *args, **keywords)
    return work() if _native.is_collecting() else _native.collect_gradients(work)[0]


def _find_backward(cls: type) -> tuple[bool, bool]:
    """`GuestBackward`, in `core/value/guest_layers.hpp`."""
    natives = [base for base in cls.__mro__ if "__native_type__" in vars(base)]
    # Layer's own gives way to that of a mixin.
    defining = [one for one in _defining(cls, "backward") if one.__module__ != "ironpickle"]
    is_own = bool(defining) and defining[0] not in natives
    written_for = _defining(defining[0] if is_own else natives[0], "forward")[:1]
    if not written_for or getattr(vars(written_for[0])["forward"], "__isabstractmethod__", False):
        return is_own, False
    return is_own, written_for != _defining(cls, "forward")[:1]


def _defining(cls: type, name: str) -> list[type]:
    return [base for base in cls.__mro__ if name in vars(base)]


_native.upcalls.find_backward = _find_backward
