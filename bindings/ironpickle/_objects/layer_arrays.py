"""A layer's members as NumPy arrays, and how to tell whether one has moved or changed."""

from typing import NamedTuple

from ironpickle import _native
from ironpickle._base.lazy_numpy import Array


class Member(NamedTuple):
    """An array in a layer, or a C++ vector, array or number that is seen as one."""

    # On the member's memory, unless it is read-only.
    array: Array
    # The same for each name of one member, and for the gradient that `backward` gives it.
    place: object
    is_number: bool


def members_of(layer: object) -> tuple[dict[str, Member], list[int]]:
    """By their names, in the order of declaration. With the addresses of all the layers."""
    found, layers = _native.array_members(layer)
    return {name: Member(*rest) for name, *rest in found}, layers  # type: ignore[arg-type]


def is_floating(array: Array) -> bool:
    return array.dtype.kind not in "iub"


def describe(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


def view_of(array: Array) -> object:
    """Equal for arrays that are the same view. The step along an axis of one element is any."""
    steps = [step for step, size in zip(array.strides, array.shape, strict=True) if size != 1]
    return array.__array_interface__["data"][0], array.dtype, array.shape, tuple(steps)


def can_share(array: Array) -> bool:
    return bool(array.size and array.flags.writeable and min(array.strides, default=0) >= 0)


def checksum_of(array: Array | None) -> object:
    """Equal for arrays of the same shape and values."""
    return None if array is None else (array.shape, _native.checksum_of_elements(array))
