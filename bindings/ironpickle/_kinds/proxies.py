"""The proxies of wrapt, and so the functions and classes that its decorators have wrapped.

A proxy claims to be what it wraps, down to `__class__` and `__dict__`, and refuses to be pickled.
It is made again by wrapt's own constructor, and then gets the attributes that are its own.
"""

import gc
import importlib
import inspect
import sys
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._kinds import caches
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import PICKLING, Family, Reducer, finder, pickles_itself
from ironpickle._reducing.session import Session

_OF_FUNCTIONS = "instance", "wrapper", "enabled", "binding", "parent", "owner"


@finder(Family.PROXIES)
def _find_reducer(obj: object) -> Reducer | None:
    if not hasattr(sys.modules.get("wrapt"), "FunctionWrapper"):
        return None
    root = _bases()[-1]
    is_ours = issubclass(type(obj), root) and not pickles_itself(type(obj), root, PICKLING[:2])
    return _reduce_proxy if is_ours else None


def _bases() -> tuple[Any, Any, Any]:
    """Those of function wrappers, of partial calls, and of all proxies."""
    wrapt = importlib.import_module("wrapt")
    functions = wrapt.FunctionWrapper.__base__
    return functions, wrapt.PartialCallableObjectProxy, functions.__base__


def _reduce_proxy(proxy: Any, session: Session) -> Any:
    if caches.is_importable(proxy, session):
        return proxy.__qualname__
    cls, (functions, partials, _) = type(proxy), _bases()
    args: list[Any] = [proxy.__wrapped__]
    keywords: dict[str, Any] = {}
    if issubclass(cls, functions):
        if bound := _as_attribute(proxy, session):
            return bound
        names = [f"_self_{name}" for name in _OF_FUNCTIONS]
        args += [getattr(proxy, name) for name in names if hasattr(proxy, name)]
    elif issubclass(cls, partials):
        if not hasattr(proxy, "_self_args"):
            raise SaveError(
                "cannot save a partial call of wrapt: this version hides its arguments. Upgrade "
                "wrapt, or use functools.partial."
            )
        args, keywords = [*args, *proxy._self_args], proxy._self_kwargs or {}
    slots = {slot.__name__: one for slot, one in steps.slots_of(proxy, cls.__mro__).items()}
    return then(
        made("proxy", cls, args, keywords), "proxy.state", dict(_attributes_of(proxy)), slots
    )


def _as_attribute(method: Any, session: Session) -> Any:
    """A method of a class that the receiver imports must be the receiver's own."""
    owner, name = getattr(method, "_self_owner", None), getattr(method, "__name__", "")
    if not isinstance(owner, type) or not session.goes_by_reference(owner):
        return None
    if inspect.getattr_static(owner, name, None) is not method._self_parent:
        return None
    return getattr, (owner if method._self_instance is None else method._self_instance, name)


def _attributes_of(proxy: Any) -> Any:
    """Before wrapt 2, only the collector can see a proxy's own dictionary."""
    if hasattr(type(proxy), "__self_dict__"):
        return proxy.__self_dict__
    return next((one for one in gc.get_referents(proxy) if type(one) is dict), {})


@rebuilder("proxy")
def _rebuild_proxy(cls: type, args: list[Any], keywords: dict[str, Any]) -> Any:
    base = next(one for one in _bases() if issubclass(cls, one))
    proxy = base.__new__(cls)
    base.__init__(proxy, *args, **keywords)
    return proxy


@rebuilder("proxy.state")
def _set_attributes(proxy: Any, attributes: dict[str, Any], slots: dict[str, Any]) -> None:
    _attributes_of(proxy).update(attributes)
    for name, value in slots.items():
        getattr(type(proxy), name).__set__(proxy, value)
