"""Makes a class that has no attributes yet, so that they can refer to it."""

import abc
import contextlib
import os
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

_muting = threading.RLock()
os.register_at_fork(after_in_child=_muting._at_fork_reinit)  # type: ignore[attr-defined]


def skeleton(metaclass: Any, name: str, bases: tuple[Any, ...], namespace: dict[str, Any]) -> type:
    """Python does not record a class's keywords, so hooks that need them cannot run again."""
    namespace = {sys.intern(key): value for key, value in namespace.items()}
    with contextlib.suppress(Exception):
        return types.new_class(
            name, bases, {"metaclass": metaclass}, lambda fresh: fresh.update(namespace)
        )

    plain: Any = next(
        base
        for base in metaclass.__mro__
        if base is abc.ABCMeta or (base.__new__ is not abc.ABCMeta.__new__ and _is_plain(base))
    )
    with _muted({owner for base in bases for owner in base.__mro__}):
        cls: type = plain.__new__(metaclass, name, bases, namespace)
    next(base for base in metaclass.__mro__ if _is_plain(base)).__init__(
        cls, name, bases, namespace
    )
    return cls


def enum_skeleton(metaclass: Any, name: str, bases: tuple[Any, ...], body: dict[str, Any]) -> type:
    namespace = metaclass.__prepare__(name, bases)
    for key, value in body.items():
        namespace[key] = value
    cls: type = metaclass.__new__(metaclass, name, bases, namespace)
    return cls


def _is_plain(metaclass: Any) -> bool:
    return not any(
        isinstance(method, types.FunctionType) for method in (metaclass.__new__, metaclass.__init__)
    )


@contextlib.contextmanager
def _muted(owners: set[Any]) -> Iterator[None]:
    """Passes over the `__init_subclass__` of these classes, on this thread only."""
    thread = threading.get_ident()

    def muted(owner: Any, hook: Any) -> Any:
        def __init_subclass__(cls: type, /, **keywords: Any) -> None:
            if threading.get_ident() == thread:
                super(owner, cls).__init_subclass__()
            else:
                hook.__func__(cls, **keywords)

        return classmethod(__init_subclass__)

    with _muting, contextlib.ExitStack() as restore:
        for owner in owners:
            hook = vars(owner).get("__init_subclass__")
            if isinstance(hook, classmethod) and owner.__module__ != "typing":
                setattr(owner, "__init_subclass__", muted(owner, hook))  # noqa: B010
                restore.callback(setattr, owner, "__init_subclass__", hook)
        yield
