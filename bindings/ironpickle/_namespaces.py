"""Plugins as modules of classes.

Each is in `sys.modules`, so that cloudpickle takes its classes for importable ones, and leaves them
to their reducer instead of copying them.
"""

import hashlib
import os
import re
import sys
import threading
import types
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from ironpickle import _native, _rebuild

_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class Namespace(types.ModuleType):
    """The classes of one build of a plugin, each named by the last part of its type name."""

    __plugin__: _native.Plugin | None

    @property
    def digest(self) -> str:
        """Identifies the library with its private libraries. C++'s `Trust` takes it."""
        return self.__build().digest

    @property
    def libraries(self) -> list[str]:
        """The private libraries that travel with the plugin."""
        return self.__build().libraries

    def __build(self) -> _native.Plugin:
        if self.__plugin__ is None:
            raise AttributeError("the host's types have no plugin")
        return self.__plugin__

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        plugin = self.__build()
        dependencies = [namespace_of(other) for other in plugin.dependencies]
        return _rebuild.plugin, (plugin.name, plugin.digest, plugin.package, *dependencies)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        names = ", ".join(classes_in(self))
        return f"<plugin {self.__plugin__ and self.__plugin__.name!r} with {names or 'no classes'}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def load_plugin(
    path: str | os.PathLike[str],
    by_value: bool = True,
    *,
    carry: Iterable[str] = (),
    leave: Iterable[str] = (),
) -> Namespace:
    """Loads a plugin from a private copy of the file, and returns a namespace of its classes.

    With `by_value=False`, messages hold only its digest, and the receiver uses its own copy.
    `carry` names system libraries that must travel with it, and `leave` private ones that must not.
    """
    if isinstance(carry, str) or isinstance(leave, str):
        raise TypeError("carry and leave are lists of names. Put the name in a list.")
    return namespace_of(_native.load_plugin(os.fspath(path), by_value, list(carry), list(leave)))


def namespace_of(plugin: _native.Plugin | None) -> Namespace:
    """None gives the namespace of the types that are linked into the process."""
    from ironpickle import _classes

    suffix = f"{_identifier(plugin.name)}_{plugin.digest[8:24]}" if plugin else "host"
    name = f"ironpickle_plugin_{suffix}"
    with _lock:
        namespace = sys.modules.get(name)
        if not isinstance(namespace, Namespace):
            namespace = sys.modules[name] = Namespace(name)
            namespace.__plugin__ = plugin
            for native in plugin.types if plugin else []:
                vars(namespace)[attribute_name(namespace, native)] = _classes.class_of(native)
        return namespace


def attribute_name(namespace: Namespace, native: _native.Type) -> str:
    """The last part of the type's name, or the whole of it where another type has that part too."""
    if namespace.__plugin__ is None or "listed" not in _native.traits_of(native):
        kind = "closure" if native.name.startswith("closure ") else _last_part(native)
        return f"_{kind}_{hashlib.sha256(native.name.encode()).hexdigest()[:8]}"
    namesakes = [
        other for other in namespace.__plugin__.types if _last_part(other) == _last_part(native)
    ]
    return _last_part(native) if len(namesakes) <= 1 else _identifier(native.name)


def publish(namespace: Namespace, cls: type) -> None:
    vars(namespace)[cls.__name__] = cls


def classes_in(namespace: Namespace) -> dict[str, type]:
    return {name: value for name, value in vars(namespace).items() if not name.startswith("_")}


def _last_part(native: _native.Type) -> str:
    plain, bracket, arguments = native.name.partition("<")
    return _identifier(re.split(r"\.|::", plain)[-1] + bracket + arguments)


def _identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text).rstrip("_")
