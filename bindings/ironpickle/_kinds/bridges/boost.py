"""Boost.Python's functions, enums, classes and instances.

Its classes are made as a `class` statement makes them, so they do not look compiled. Its own
`__reduce__` calls a subclass's constructor with the base's arguments, and some releases refuse any
instance that has attributes. So the reduction is put together here, from the pickle suite's parts.
"""

from typing import Any

from ironpickle._kinds import subclasses
from ironpickle._kinds.bridges import exports, wrapped
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import pickles_itself
from ironpickle._reducing.session import Session

_STATE = "__getstate__", "__setstate__"
# The name of the `__reduce__` that it gives to every class.
_UNNAMED = "<unnamed Boost.Python function>"


def reduce_function(function: Any, session: Session) -> Any:
    what = f"the Boost.Python function {function.__name__!r}"
    return exports.in_compiled_module(function, what, wrapped.is_boosts)


def reduce_class(cls: type) -> Any:
    """For one that its own name does not lead to, as when it is inside another."""
    return exports.in_compiled_module(cls, f"the class {cls.__name__}", wrapped.is_boosts)


def reduce_enumerator(member: Any, session: Session) -> Any:
    cls = type(member)
    name = next((name for name, one in cls.names.items() if one is member), None)
    return (cls, (int(member),)) if name is None else (getattr, (cls, name))


def reduce_instance(obj: Any, session: Session) -> Any:
    cls = type(obj)
    base = wrapped.base_of(cls)
    if base is None or getattr(cls.__reduce__, "__name__", "") != _UNNAMED:
        return NotImplemented
    if pickles_itself(cls, base.__mro__[-2], ["__reduce_ex__"]):
        return NotImplemented
    if not getattr(obj, "__safe_for_unpickling__", False):
        raise wrapped.lacks_state(cls, base)
    args = tuple(obj.__getinitargs__()) if hasattr(cls, "__getinitargs__") else ()
    state, setter, later = _state_of(obj, base)
    reduced = cls, args, state, None, None, setter
    if wrapped.is_users_subclass(cls, base):
        return steps.followed_by(obj, subclasses.extend(obj, base, reduced, session), later)
    if not getattr(obj, "__getstate_manages_dict__", False) and state is not vars(obj):
        later += [] if pickles_itself(cls, base, _STATE) else steps.assign(obj, vars(obj), {})
    return steps.followed_by(obj, reduced, later)


def _state_of(obj: Any, base: Any) -> tuple[Any, Any, list[Any]]:
    """The state, what sets it, and further steps. A subclass's own methods may deal with both
    halves, or only with Python's."""
    cls = type(obj)
    has_getter, has_setter = (pickles_itself(cls, base, [name]) for name in _STATE)
    setter = getattr(cls, "__setstate__", None)
    if base.__getstate__ is object.__getstate__:
        own = obj.__getstate__() if has_getter else vars(obj) or None
        return own if setter or has_getter else None, setter, []
    native = base.__getstate__(obj)
    if not has_getter:
        return native, setter, []
    own = obj.__getstate__()
    if _calls_base(cls.__setstate__ if has_setter else cls.__getstate__):
        return own, setter, []
    if isinstance(native, tuple):
        native = tuple({} if part is vars(obj) else part for part in native)
    later = steps.restore(obj, own, setter) if has_setter else steps.assign_state(obj, own)
    return native, base.__setstate__, later


def _calls_base(method: Any) -> bool:
    return method.__name__ in getattr(getattr(method, "__code__", None), "co_names", ())
