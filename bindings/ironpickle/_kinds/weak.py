"""Weak references. One points at its target if that travels anyway, and is dead otherwise."""

import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session


class _Gone:
    """The target of a reference that must be dead."""

    def __call__(self) -> None: ...


@reducer(weakref.ref)
def _reduce_reference(reference: weakref.ref[Any], session: Session) -> Any:
    target = reference()
    if not session.travels(target):
        return made("dead_reference")
    return weakref.ref, (target, reference.__callback__)


@rebuilder("dead_reference")
def _dead_reference() -> weakref.ref[_Gone]:
    target = _Gone()
    reference = weakref.ref(target)
    hash(reference)  # It may be a key, and a dead reference has a hash only if it had one before.
    return reference


@reducer(weakref.ProxyType, weakref.CallableProxyType)
def _reduce_proxy(proxy: object, session: Session) -> Any:
    target = _native.referent(proxy)
    return (weakref.proxy, (target,)) if session.travels(target) else made("dead_proxy")


@rebuilder("dead_proxy")
def _dead_proxy() -> Any:
    return weakref.proxy(_Gone())


@reducer(weakref.WeakMethod)
def _reduce_method(reference: weakref.WeakMethod[Any], session: Session) -> Any:
    method = reference()
    if method is None or not session.travels(method.__self__):
        return made("dead_reference")
    return made("weak_method", method.__self__, method.__func__.__name__, method)


@rebuilder("weak_method")
def _rebuild_method(obj: object, name: str, method: Any) -> weakref.WeakMethod[Any]:
    """If the class was here already, it has kept its own function, and the one that came dies."""
    own: Any = getattr(obj, name, None)
    is_same = getattr(own, "__code__", None) == getattr(method, "__code__", NotImplemented)
    return weakref.WeakMethod(own if is_same else method)


@reducer(weakref.WeakValueDictionary)
def _reduce_values(mapping: weakref.WeakValueDictionary[Any, Any], session: Session) -> Any:
    kept = [(key, value) for key, value in list(mapping.items()) if session.travels(value)]
    return type(mapping), (), None, None, iter(kept)


@reducer(weakref.WeakKeyDictionary)
def _reduce_keys(mapping: weakref.WeakKeyDictionary[Any, Any], session: Session) -> Any:
    kept = [(key, value) for key, value in list(mapping.items()) if session.travels(key)]
    return type(mapping), (), None, None, iter(kept)


@reducer(weakref.WeakSet)
def _reduce_set(members: weakref.WeakSet[Any], session: Session) -> Any:
    kept = [member for member in list(members) if session.travels(member)]
    return then((weakref.WeakSet, ()), "weak_set", kept)


rebuilder("weak_set")(weakref.WeakSet.update)
