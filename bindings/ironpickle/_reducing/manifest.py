"""The code that one message carries: plugins, the parcels of `_carried/`, and Python definitions.

Reducers add to it. The writer reads it to decide on a container and to write the prelude, a file
lists it for those who must decide on trust, and an `Encoder` leaves out what it has sent before.
"""

from collections.abc import Callable, Sequence, Set
from typing import Any, Literal, NamedTuple

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.envelope import Call
from ironpickle._carried import references
from ironpickle._carried.cargo import Cargo, Parcel
from ironpickle._objects.classes import rebuild_plugin

# Every pickle calls into these, so naming them would tell a reader nothing.
_MACHINERY = {"_operator", "builtins", "cloudpickle", "copyreg", "ironpickle"}


class Entry(NamedTuple):
    kind: Literal["python", "source", "extension", "library", "plugin"]
    name: str
    digest: str = ""


class Manifest(Cargo):
    # Whether the pickle needs the unpickler of `_messages/late_keys.py`.
    has_late_keys = False
    # Classes that go by value may depend on each other, so one `Loading` must see them all.
    class_count = 0
    # What the receiver has already, whose bytes stay behind.
    _delivered: Set[Entry] = frozenset()

    def __init__(
        self, native: _native.Dump, definitions: list[Any], sources: dict[str, Any]
    ) -> None:
        super().__init__()
        self._native = native  # It lists the plugins, as it writes their types.
        # The classes and functions that the pickle holds or imports.
        self.definitions = definitions
        # By key, the rows of `_definitions/source_table.py`: one for each code object.
        self.sources = sources

    def needs_container(self) -> bool:
        if self.sources or self.class_count > 1 or self.has_late_keys or self._parcels:
            return True
        return not self._native.is_empty()

    # What it lists.

    def entries(self) -> list[Entry]:
        names = dict.fromkeys(filter(None, map(_name_of, self.definitions)))
        return [*(Entry("python", name) for name in names), *self.carried()]

    def carried(self) -> list[Entry]:
        return [*map(_entry_of, self.parcels()), *map(_entry_of_plugin, self._native.plugins())]

    def parcels(self) -> list[Parcel]:
        self._homes()
        return super().parcels()

    def required_imports(self) -> Set[str]:
        self._homes()
        return super().required_imports()

    # What it writes.

    def deliveries(self) -> dict[Entry, Callable[[], Sequence[Call]]]:
        """What makes the calls that bring each carried entry alone. Each follows those it needs."""
        found: dict[Entry, Callable[[], Sequence[Call]]] = {}

        def add(plugin: _native.Plugin) -> None:
            if (entry := _entry_of_plugin(plugin)) not in found:
                for needed in plugin.dependencies:
                    add(needed)
                found[entry] = lambda: [
                    Call(rebuild_plugin, plugin.name, plugin.digest, plugin.package)
                ]

        found |= {_entry_of(parcel): parcel.calls for parcel in self.parcels()}
        for plugin in self._native.plugins():
            add(plugin)
        return found

    def leave_out(self, delivered: Set[Entry]) -> None:
        self._delivered = delivered
        plugins = self._native.plugins()
        self._native.leave_out([one for one in plugins if _entry_of_plugin(one) in delivered])

    def prelude(self, is_sent: bool) -> list[Call]:
        """The calls that must come before the native graph loads."""
        calls = self._homes()
        if self._parcels:
            calls = self.calls(lambda one: _entry_of(one) in self._delivered, is_sent) + calls
        return [*calls, Call(rebuilders.make, "late_keys")] if self.has_late_keys else calls

    def _homes(self) -> list[Call]:
        """The imports of the pybind11 modules that declare the graph's types, which it adds."""
        if not (classes := self._native.bound_classes()):
            return []
        samples = {cls.__module__: cls for cls in classes}
        return [references.home_of(cls, self) for cls in samples.values()]


def _entry_of(parcel: Parcel) -> Entry:
    return Entry(parcel.kind, parcel.name, parcel.digest)


def _entry_of_plugin(plugin: _native.Plugin) -> Entry:
    return Entry("plugin", plugin.name, plugin.digest)


def _name_of(definition: Any) -> str | None:
    """None for a method or an inner function, which its class or outer function stands for."""
    module = str(definition.__module__)
    if module.partition(".")[0] in _MACHINERY or module.startswith("ironpickle_plugin_"):
        return None
    is_inner = not isinstance(definition, type) and "." in definition.__qualname__
    return None if is_inner else f"{module}.{definition.__qualname__}"
