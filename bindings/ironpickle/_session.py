"""One pass of a pickler over a value, with the native graph and the tensors that grow beside it."""

import copyreg
import io
import pickle
import types
from collections.abc import Callable, Container, Mapping, Set
from typing import TYPE_CHECKING, Any

from ironpickle import _cloudpickle, _dispatch, _extensions, _native
from ironpickle._kinds import Reducer, foreign
from ironpickle._kinds.native import Node

if TYPE_CHECKING:
    from ironpickle._connection import Ledger


class Session(pickle.Pickler):
    """Built-in values never reach `reduce`, and so pay for none of the state of `begin`."""

    reducer_override = _native.route
    begun = False
    # The classes whose instances need nothing from us.
    ordinary: Set[type] = frozenset()

    protocol = pickle.HIGHEST_PROTOCOL
    file: io.BytesIO
    buffers: list[pickle.PickleBuffer] | None = None
    has_bytecode = False
    has_persistent_ids = False
    connection: "Ledger | None" = None
    table: Mapping[type, Any] | None = None
    # Others read a file's tensors by name, so their bytes must be their values.
    is_for_file = False
    # For a file: gets each object that one of our reducers has seen, and the result.
    observer: Callable[[Any, Any], None] | None = None
    # The names in `__main__` that the receiver has too.
    shared_main: Container[str] = frozenset()
    # The pass before this one, if that met a weak reference before it knew about the target.
    earlier: "Session | None" = None

    def begin(self) -> None:
        self.begun = True
        self.ordinary = self._ordinary = set[type]()
        self._reducers: dict[type, Reducer] = {}
        self.native = _native.Dump()
        self.nodes: dict[int, Node] = {}
        self.needs = _extensions.Needs()
        self.functions = _cloudpickle.Functions()
        # For a file: each array that was saved as a copy, and that copy, by its id.
        self.copies: dict[int, tuple[Any, Any]] = {}
        self.metaclass_users: dict[type, type] = {}
        self._weak_targets: dict[int, object] = {}
        self._travelling: dict[int, object] = self.earlier._travelling if self.earlier else {}
        self._results: dict[int, tuple[object, Any]] = self.earlier._results if self.earlier else {}

    def reduce(self, obj: object) -> Any:
        if not self.begun:
            self.begin()
        reducer = self._reducers.get(type(obj)) or _dispatch.reducer_for(obj, self.table)
        if reducer is None:
            self._ordinary.add(type(obj))
            return NotImplemented
        self._reducers[type(obj)] = reducer
        reduced = reducer(obj, self)
        if self.observer is not None:
            self.observer(obj, reduced)
        return reduced

    def reduction_of(self, obj: Any) -> Any:
        """What the pickler would go on with, whoever gives it. A name stands for a reference."""
        reduced = self.reduce(obj)
        if reduced is not NotImplemented:
            return reduced
        if reducer := copyreg.dispatch_table.get(type(obj)):
            return reducer(obj)
        if issubclass(type(obj), type | types.FunctionType):
            return obj.__qualname__
        return obj.__reduce_ex__(self.protocol)

    def goes_by_reference(self, definition: Any) -> bool:
        if definition.__module__ == "__main__":
            name = definition.__qualname__
            return name.partition(".")[0] in self.shared_main and foreign.is_named(definition)
        return _cloudpickle.goes_by_reference(definition)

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
        if is_definition and _cloudpickle.goes_by_reference(target):
            return True
        self._weak_targets[id(target)] = target
        return False

    def needs_another_pass(self) -> bool:
        """Whether a weak reference was written as dead, and its target has travelled after all."""
        if not self._weak_targets:
            return False
        written = self.memo.copy()
        found = {key: one for key, one in self._weak_targets.items() if key in written}
        self._travelling.update(found)
        return bool(found)
