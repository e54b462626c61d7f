"""Members of a base class that give way to anything else of the same name.

`train`, `eval` and `training` are names that users' layers have for things of their own: a loop,
a data set, a flag. A subclass's own definition hides the base's, as always. But an ordinary member
would itself hide a mixin or a second C++ base that comes later in the MRO, and a dataclass would
take it for the default of a field. A Yielding member is used only where nothing else has its name.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from ironpickle import _native
from ironpickle._base import versions

T = TypeVar("T")

_MISSING: Any = object()


class Yielding:
    """`assigned` hears of each value that an instance gets under this name."""

    def __init__(self, member: Any, assigned: Callable[[Any, object], None] | None = None) -> None:
        self._member, self._assigned = member, assigned
        self.__doc__ = member.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, obj: object, cls: type | None = None) -> Any:
        cls = cls or type(obj)
        later = self._later(cls)
        if obj is None:
            if later is _MISSING and self._name in versions.annotated_names(cls):
                raise AttributeError(f"{cls.__name__}.{self._name} has no default.")
        elif not hasattr(later, "__set__") and self._name in _own_attributes(obj):
            return vars(obj)[self._name]
        found = self._member if later is _MISSING else later
        return found.__get__(obj, cls) if hasattr(type(found), "__get__") else found

    def __set__(self, obj: object, value: object) -> None:
        if hasattr(later := self._later(type(obj)), "__set__"):
            later.__set__(obj, value)
            return
        _native.keep_python_half(obj)
        vars(obj)[self._name] = value
        if self._assigned:
            self._assigned(obj, value)

    def __delete__(self, obj: object) -> None:
        if hasattr(later := self._later(type(obj)), "__delete__"):
            later.__delete__(obj)
        elif _own_attributes(obj).pop(self._name, _MISSING) is _MISSING:
            raise AttributeError(f"this {type(obj).__name__} has no {self._name} of its own.")

    def _later(self, cls: type) -> Any:
        for base in cls.__mro__[cls.__mro__.index(self._owner) + 1 :]:
            if self._name in vars(base):
                return vars(base)[self._name]
        return _MISSING


def method(function: T) -> T:
    """A Yielding that type checkers see as the method itself."""
    return cast(T, Yielding(function))


def _own_attributes(obj: object) -> dict[str, Any]:
    return vars(obj) if _native.has_python_half(obj) else {}  # `vars` would give it a `__dict__`.
