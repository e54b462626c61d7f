"""One pass of a pickler over a value, with the native graph and the tensors that grow beside it.

The C pickler writes built-in values by itself. For any other object it calls `reducer_override`,
which is `reduce` behind a check in C, `route`, that skips the classes which need nothing from us.
"""

import copyreg
import io
import pickle
import types
from collections.abc import Callable, Sequence, Set
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._reducing import dispatch
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.manifest import Manifest


class Weight:
    """Pickles as its array, which arrives writable even in a read-only buffer."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array


class Node(NamedTuple):
    """A Python object in the native graph, its number there, and those directly under it."""

    obj: object
    number: int
    children: list[object]
    levels: int


class Session(pickle.Pickler):
    """A value of built-in types never reaches `reduce`, and so does not pay for `begin`."""

    reducer_override = _native.route
    begun = False
    # The classes whose instances need nothing from us.
    ordinary: Set[type] = frozenset()

    destination = Destination()
    file: io.BytesIO
    # The pickle's own out-of-band buffers, if the destination takes those.
    buffers: Sequence[pickle.PickleBuffer] = ()
    # The pass before this one, if the value needed more than one.
    earlier: "Session | None" = None

    def begin(self) -> None:
        self.begun = True
        self.ordinary = self._ordinary = set[type]()
        self._reducers: dict[type, Reducer] = {}
        self.native = _native.Dump(self.destination.file is not None)
        self.manifest = Manifest(self.native)
        self.nodes: dict[int, Node] = {}
        self.functions = stock.Functions()
        self.metaclass_users: dict[type, type] = {}
        self._weak_targets: dict[int, object] = {}
        earlier = self.earlier if self.earlier and self.earlier.begun else None
        self._travelling: dict[int, object] = earlier._travelling if earlier else {}
        self._results: dict[int, tuple[object, Any]] = earlier._results if earlier else {}

    def reduce(self, obj: object) -> Any:
        if not self.begun:
            self.begin()
        reducer = self._reducers.get(type(obj))
        if reducer is None:
            host = self.destination.host
            reducer = dispatch.reducer_for(obj, host.table if host else None)
            if reducer is None:
                self._ordinary.add(type(obj))
                return NotImplemented
            self._reducers[type(obj)] = reducer
        return reducer(obj, self)

    def needs_container(self) -> bool:
        """Whether a bare pickle cannot hold what was written."""
        return bool(self.buffers) or (self.begun and self.manifest.needs_container())

    def reduction_of(self, obj: Any) -> Any:
        """The reduction that the pickler would use: ours, or the object's own. A string means that
        it goes by reference."""
        reduced = self.reduce(obj)
        if reduced is not NotImplemented:
            return reduced
        if reducer := copyreg.dispatch_table.get(type(obj)):
            return reducer(obj)
        if issubclass(type(obj), type | types.FunctionType):
            return obj.__qualname__
        return obj.__reduce_ex__(self.destination.protocol)

    def goes_by_reference(self, definition: Any) -> bool:
        if definition.__module__ == "__main__":
            host, name = self.destination.host, definition.__qualname__.partition(".")[0]
            return host is not None and name in host.shared_main and stock.is_named(definition)
        return stock.goes_by_reference(definition)

    def once(self, reducer: Callable[[Any], Any], obj: object) -> Any:
        """A host's reducer may duplicate a descriptor, so a second pass must not call it again."""
        if id(obj) not in self._results:
            reduced = reducer(obj)
            if isinstance(reduced, tuple) and any(part is not None for part in reduced[3:5]):
                return reduced  # Its iterators serve one pass only.
            self._results[id(obj)] = obj, reduced
        return self._results[id(obj)][1]

    def travels(self, target: Any) -> bool:
        """Whether the target of a weak reference is known to be in the message, or importable."""
        if target is None or id(target) in self._travelling:
            return target is not None
        is_definition = issubclass(type(target), type | types.FunctionType | types.ModuleType)
        if is_definition and stock.goes_by_reference(target):
            return True
        self._weak_targets[id(target)] = target
        return False

    def has_missed_a_target(self) -> bool:
        """Whether a weak reference was written as dead, and its target has travelled after all."""
        if not self._weak_targets:
            return False
        written = self.memo.copy()
        found = {key: one for key, one in self._weak_targets.items() if key in written}
        self._travelling.update(found)
        return bool(found)
