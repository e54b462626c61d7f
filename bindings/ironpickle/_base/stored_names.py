"""Keeps the layout of this package out of pickles.

A pickle refers to a function or a class by its `__module__` and `__qualname__`, so those become
file format. Whatever can get into a pickle therefore reports a name that never changes: either a
public one, in `ironpickle`, or one in `ironpickle._rebuild`.
"""

import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

REBUILD = "ironpickle._rebuild"


def stored_as(name: str, module: str = REBUILD) -> Callable[[T], T]:
    """Gives a function, or a class and its methods, a lasting name. That module must export it."""

    def rename(definition: Any) -> Any:
        definition.__module__ = module
        if not isinstance(definition, types.BuiltinFunctionType):
            definition.__qualname__ = name
        for key, member in vars(definition).items() if isinstance(definition, type) else ():
            if isinstance(member, types.FunctionType) and member.__module__.startswith(
                "ironpickle"
            ):
                stored_as(f"{name}.{key}", module)(member)
        return definition

    return rename


def public(definition: T) -> T:
    """For what the package exports under its own name."""
    return stored_as(cast(Any, definition).__name__, "ironpickle")(definition)
