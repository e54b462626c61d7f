"""Weak references. One points at its target if the receiver has that anyway, or else is dead."""

import operator
import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import made, make, rebuilder, then
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.targets import is_alive, replaces_its_proxy


def _held(target: object) -> object:
    """Only a C++ field may hold a native object, so its Python half must live as long as that."""
    return Call(make, "pinned", target) if _native.is_native(target) else target


@rebuilder("pinned")
def _pin(obj: object) -> object:
    if _native.owns_native(obj):
        _native.keep_python_half(obj)
    return obj


class _Gone:
    """The target of a reference that must be dead."""

    def __call__(self) -> None: ...


@reducer(weakref.ref)
def _reduce_reference(reference: weakref.ref[Any], session: Session) -> Any:
    target = reference()
    if not is_alive(session, target):
        return made("dead_reference")
    return weakref.ref, (_held(target), reference.__callback__)


@rebuilder("dead_reference")
def _dead_reference() -> weakref.ref[_Gone]:
    target = _Gone()
    reference = weakref.ref(target)
    hash(reference)  # It may be a key, and a dead reference has a hash only if it had one before.
    return reference


@reducer(weakref.ProxyType, weakref.CallableProxyType)
def _reduce_proxy(proxy: object, session: Session) -> Any:
    target = _native.referent(proxy)
    if replaces_its_proxy(session, target):
        return operator.getitem, ([target], 0)
    return (weakref.proxy, (_held(target),)) if is_alive(session, target) else made("dead_proxy")


@rebuilder("dead_proxy")
def _dead_proxy() -> Any:
    return weakref.proxy(_Gone())


@reducer(weakref.WeakMethod)
def _reduce_method(reference: weakref.WeakMethod[Any], session: Session) -> Any:
    method = reference()
    if method is None or not is_alive(session, method.__self__):
        return made("dead_reference")
    return made("weak_method", _held(method.__self__), method.__func__.__name__, method)


@rebuilder("weak_method")
def _rebuild_method(obj: object, name: str, method: Any) -> weakref.WeakMethod[Any]:
    """If the class was here already, it has kept its own function, and the one that came dies."""
    own: Any = getattr(obj, name, None)
    is_same = getattr(own, "__code__", None) == getattr(method, "__code__", NotImplemented)
    return weakref.WeakMethod(own if is_same else method)


@reducer(weakref.WeakValueDictionary)
def _reduce_values(mapping: weakref.WeakValueDictionary[Any, Any], session: Session) -> Any:
    kept = [(key, _held(one)) for key, one in list(mapping.items()) if is_alive(session, one)]
    return type(mapping), (), None, None, iter(kept)


@reducer(weakref.WeakKeyDictionary)
def _reduce_keys(mapping: weakref.WeakKeyDictionary[Any, Any], session: Session) -> Any:
    kept = [(_held(key), one) for key, one in list(mapping.items()) if is_alive(session, key)]
    return type(mapping), (), None, None, iter(kept)


@reducer(weakref.WeakSet)
def _reduce_set(members: weakref.WeakSet[Any], session: Session) -> Any:
    kept = [_held(member) for member in list(members) if is_alive(session, member)]
    return then((weakref.WeakSet, ()), "weak_set", kept)


rebuilder("weak_set")(weakref.WeakSet.update)
