"""A cell for a value that C++ takes by reference, and that Python cannot change in place."""

import dataclasses
from typing import Generic, TypeVar

from ironpickle import _native

T = TypeVar("T")


@dataclasses.dataclass
class Reference(Generic[T]):
    """Stands for an `int&`, a `std::string&` and the like. Read and assign its `value`."""

    value: T


_native.upcalls.reference = Reference
