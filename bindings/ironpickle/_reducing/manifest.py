"""The code that one message carries: plugins, extension modules, and Python definitions.

Reducers add to it. The writer reads it to decide on a container and to write the prelude, a file
lists it for those who must decide on trust, and an `Encoder` leaves out what it has sent before.
"""

import sys
import types
from collections.abc import Set
from typing import Any, Literal, NamedTuple

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.envelope import Call
from ironpickle._compiled import extensions

# Every pickle calls into these, so naming them would tell a reader nothing.
_MACHINERY = {"_operator", "builtins", "cloudpickle", "copyreg", "ironpickle"}


class Entry(NamedTuple):
    kind: Literal["python", "extension", "plugin"]
    name: str
    digest: str = ""


class Manifest:
    has_bytecode = False
    # Whether the pickle needs the unpickler of `_messages/late_keys.py`.
    has_late_keys = False
    # Classes that go by value may depend on each other, so one `Loading` must see them all.
    class_count = 0
    # What the receiver has already, whose bytes stay behind.
    _delivered: Set[Entry] = frozenset()

    def __init__(self, native: _native.Dump) -> None:
        self._native = native  # It lists the plugins, as it writes their types.
        self._extensions: set[str] = set()
        # The classes and functions that the pickle holds or imports.
        self.definitions: list[Any] = []

    def needs_container(self) -> bool:
        has_prelude = self.has_late_keys or bool(self._extensions)
        has_code = self.has_bytecode or self.class_count > 1
        return has_code or has_prelude or not self._native.is_empty()

    def entries(self) -> list[Entry]:
        names = dict.fromkeys(filter(None, map(_name_of, self.definitions)))
        return [*(Entry("python", name) for name in names), *self.compiled()]

    def compiled(self) -> list[Entry]:
        """Extension modules are in the order of their import, since one may import another."""
        self._homes()
        imported = list(sys.modules) if self._extensions else []
        builds = {name: extensions.builds[name] for name in imported if name in self._extensions}
        return [
            *(Entry("extension", name, build.digest) for name, build in builds.items()),
            *map(_entry_of, self._native.plugins()),
        ]

    def leave_out(self, delivered: Set[Entry]) -> None:
        self._delivered = delivered
        self._native.leave_out([it for it in self._native.plugins() if _entry_of(it) in delivered])

    def prelude(self) -> list[Call]:
        """The calls that must come before the native graph loads, most of which import modules."""
        homes = self._homes()
        carried = [
            Call(extensions.receive, one.name, one.digest, extensions.builds[one.name].contents)
            for one in (self.compiled() if self._extensions else ())
            if one.kind == "extension" and one not in self._delivered
        ]
        carried += [Call(extensions.find, module) for module in homes]
        return [*carried, Call(rebuilders.make, "late_keys")] if self.has_late_keys else carried

    def refer_to(self, obj: object) -> Any:
        """Refers by name to a travelling extension, or to its class or function. Otherwise None."""
        if not extensions.by_value:
            return None
        if isinstance(obj, types.ModuleType):
            module, qualname = obj.__name__, ""
        else:
            # A pybind11 function's qualified name is that of a hidden record.
            key = "__name__" if isinstance(obj, types.BuiltinFunctionType) else "__qualname__"
            module, qualname = getattr(obj, "__module__", ""), getattr(obj, key, "")
        try:
            is_there = self._carry(module) and extensions.find(module, qualname) is obj
        except (AttributeError, ImportError):
            return None
        return (extensions.find, (module, qualname)) if is_there else None

    def _homes(self) -> list[str]:
        """The pybind11 modules that declare the graph's types. Those that travel are added."""
        modules = list(dict.fromkeys(cls.__module__ for cls in self._native.bound_classes()))
        for module in modules:
            self._carry(module)
        return modules

    def _carry(self, module: object) -> bool:
        if owner := extensions.owner_of(module):
            self._extensions.add(owner)
        return owner is not None


def _entry_of(plugin: _native.Plugin) -> Entry:
    return Entry("plugin", plugin.name, plugin.digest)


def _name_of(definition: Any) -> str | None:
    """None for a method or an inner function, which its class or outer function stands for."""
    module = str(definition.__module__)
    if module.partition(".")[0] in _MACHINERY or module.startswith("ironpickle_plugin_"):
        return None
    is_inner = not isinstance(definition, type) and "." in definition.__qualname__
    return None if is_inner else f"{module}.{definition.__qualname__}"
