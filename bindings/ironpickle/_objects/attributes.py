"""The Python attributes of native objects: setting one, and restoring them all."""

import contextlib
from collections.abc import Callable
from typing import Any

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.display import printable

# Gives a context in which to assign to this attribute, or None. See `assignments.py`.
context_for: Callable[[object, str], contextlib.AbstractContextManager[Any] | None] | None = None


def hidden_by(ours: object, cls: type, name: str) -> Any:
    """The method of a mixin that comes after the native class, and that ours would hide."""
    methods = [vars(base)[name] for base in cls.__mro__[:-1] if name in vars(base)]
    after = methods[methods.index(ours) :] if ours in methods else []
    return next((method for method in after if method is not ours), None)


def set_attribute(self: object, name: str, value: object) -> None:
    """`__setattr__`. Once a Python object has attributes, its native half must keep it alive."""
    cls = type(self)
    is_virtual = name in cls.__native_virtuals__  # type: ignore[attr-defined]
    if name == "__class__" or (is_virtual and "__native_type__" in vars(cls)):
        hook = ", or register a forward hook" if name == "forward" else ""
        raise TypeError(
            f"C++ would not see a new {printable(name)} on this {cls.__name__}. "
            f"Make an instance of a subclass{hook}."
        )
    if not hasattr(getattr(cls, name, None), "__set__"):
        _native.keep_python_half(self)
    assign = hidden_by(set_attribute, cls, "__setattr__") or object.__setattr__
    if context_for and (context := context_for(self, name)):
        with context:
            assign(self, name, value)
    else:
        assign(self, name, value)
    if is_virtual:
        _native.class_changed(cls)  # So its instances look for their overrides again.


def restore_attributes(self: object, state: object) -> None:
    """What pickle does for a class that has no `__setstate__`."""
    if mixin := hidden_by(restore_attributes, type(self), "__setstate__"):
        mixin(self, state)
        return
    parts: Any = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if not all(part is None or isinstance(part, dict) for part in parts):
        raise TypeError(
            f"the state of a {type(self).__name__} must be a dict, not a {type(state).__name__}. "
            "Give the class a __setstate__ that matches its __getstate__."
        )
    _native.keep_python_half(self)
    rebuilders.set_attributes(self, parts)
