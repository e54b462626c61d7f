"""Reads back what a file is about to hold, so that its tensors are named by what was saved.

The live value will not do for that. `__getstate__` may have left things out or made copies, and
another thread may have replaced an array since. So the Plain section or the pickle is loaded again,
with no import and no rebuilder: containers are real, arrays are the tensor table's, native objects
are the live ones, and any other object is a `_Record` of how it would be built.

A live object only lends its names, where its saved state has none or has other ones.
"""

import collections
import contextlib
import copyreg
import io
import pickle
import types
import weakref
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.errors import OptionalStep
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import REBUILD
from ironpickle._files import plain, plain_types
from ironpickle._objects import members
from ironpickle._objects.members import Members
from ironpickle._reducing.session import Session

_CONTAINERS = dict, list, tuple
_DEFINITIONS = type, types.FunctionType, types.ModuleType


class _Record:
    """An instance stands for an object, and a subclass for a class or an imported function."""

    args: tuple[Any, ...]
    is_tensor = False
    state: Any = None
    items: Any = ()
    pairs: Any = ()

    def __new__(cls, /, *args: Any, **keywords: Any) -> "_Record":
        record = object.__new__(_Record)
        record.args = args
        return record

    def __call__(self, *args: Any) -> "_Record":
        return _Record(*args)

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        vars(self).setdefault("pairs", []).append((key, value))

    def extend(self, items: list[object]) -> None:
        vars(self).setdefault("items", []).extend(items)

    def append(self, item: object) -> None:
        self.extend([item])


def _definition(*_: object) -> type:
    return type("Definition", (_Record,), {})


def _make(name: str, *args: Any) -> Any:
    if name in ("class", "enum"):
        return _definition()
    record = _Record(*args)
    record.is_tensor = numpy.ndarray in map(type, args)
    return record


def _finish(obj: object, state: tuple[Any, ...]) -> None:
    """After the rebuilder's name, our reducers give the object's state."""
    if type(obj) is _Record:
        obj.state = state[1]


class SavedValue:
    """It watches the pickler write the file, and then gives `Dump.name_tensors` what that needs."""

    def __init__(self) -> None:
        # What the pickler has reduced: all but the values of built-in types.
        self._reduced: list[object] = []
        # By id: what such an object was saved as, and the reverse.
        self._saved: dict[int, object] = {}
        self._live: dict[int, object] = {}
        # By id: the Python half that a native object was saved with.
        self._states: dict[int, object] = {}
        self._flattened: set[int] = set()
        # How many more unsaved values may be looked at. Each saved one adds to it.
        self._effort = 10_000

    def begin_pass(self, session: Any, obj: object) -> object:
        def reduce(obj: object) -> Any:
            self._reduced.append(obj)
            return pickler.reduce(obj)

        pickler = weakref.proxy(session)  # A cycle would keep the value alive.
        self._reduced.clear()
        session.override, session.overrides_all = reduce, True
        return obj

    def needs_another_pass(self, session: Any) -> bool:
        return False

    def name_tensors(self, session: Session, plain_section: bytes | None) -> None:
        """This uses the session up, so its pickle must have been taken."""
        natives = {node.number: node.obj for node in session.nodes.values()}
        if plain_section is None:
            root = self._read_pickle(session, natives)
        else:
            array = session.native.array
            root = _native.decode_plain(plain_section, self._join, array, natives.__getitem__)
        session.native.name_tensors(root, self._members_of)

    def _read_pickle(self, session: Session, natives: dict[int, object]) -> object:
        native, states = session.native, self._states  # `self` will hold the lambdas.
        stored = {
            "make": _make,
            "finish": _finish,
            "native_class": _definition,
            "array": lambda row, writeable: native.array(row),
            "shell": lambda number, cls: natives[number],
            "attach": lambda obj, state: states.update({id(obj): one for one in state[1:]}),
        }
        value = session.file.getvalue()
        # A second pickle with the same memo has only references, and pairs objects with records.
        session.file.clear()
        session.dump(reduced := tuple(self._reduced))
        session.memo = {}
        root, saved = _load(stored, value, session.file.getvalue())
        stored.clear()  # The reader's class is a cycle, which would keep the value alive.
        self._saved = dict(zip(map(id, reduced), saved, strict=True))
        self._live = dict(zip(map(id, saved), reduced, strict=True))
        return root

    def _join(self, name: str, *items: Any) -> object:
        if name == "attributes":
            self._states.update({id(obj): state for obj, state in items[1]})
            return items[0]
        if name in plain_types.HOLDERS:
            return items[0]
        is_frameworks = plain.is_frameworks(name)
        return _make(name, *items) if is_frameworks else plain.join(Loading(), name, *items)

    def _members_of(self, value: Any) -> Members:
        if type(value) is not _Record and not _native.is_native(value):
            return self._items_of(value)
        if type(value) is _Record and value.is_tensor:
            return [("", part) for part in value.args]
        obj = self._live.get(id(value), value)
        if obj is not value and _native.owns_native(obj):
            return [("", obj)]  # It has a reducer of its own.
        with OptionalStep():  # A proxy may raise anything.
            return self._members_of_object(obj, value)
        return []

    def _members_of_object(self, obj: Any, value: Any) -> Members:
        if (named := adapters.members(obj)) is not None:
            live = members.items_of(named)
            return [(name, self._saved[id(one)]) for name, one in live if id(one) in self._saved]
        if value is obj:
            state = self._states.get(id(obj))
        elif issubclass(type(obj), _CONTAINERS) and (value.pairs or value.items):
            return self._by_key(value.pairs) or members.items_of(value.items)
        else:
            state = value.state
        if not (live := _contents_of(obj)):
            return []
        if type(state) is tuple and [*map(type, state)] in ([dict, dict], [type(None), dict]):
            state = {**(state[0] or {}), **state[1]}  # Those in the `__dict__`, and the slots.
        stored = self._items_of(state) if type(state) in _CONTAINERS else [("", state)]
        args = [("", value.args)] if value is not obj and value.args else []
        if type(state) is dict and not args and _agree(stored, dict(live)):
            return stored

        # The state has a shape of its own. What the live object does not lead to keeps that shape.
        leaves = self._flatten(stored)
        self._effort += 10 * (1 + len(leaves) + len(self._flatten(args)))
        found = self._nearest_saved(obj, live)
        held = {id(one) for _, one in found}
        return found + [(name, one) for name, one in leaves if id(one) not in held]

    def _nearest_saved(self, obj: object, live: Members) -> Members:
        """From the object's live members, through holders that were not saved as they are."""
        found, waiting, entered = [], collections.deque(live), {id(obj): obj}
        while waiting:
            name, one = waiting.popleft()
            if id(one) in self._saved:
                found.append((name, self._saved[id(one)]))
            elif id(one) not in entered:
                entered[id(one)] = one
                size = len(one) if issubclass(type(one), _CONTAINERS) else 10
                if size <= self._effort:
                    self._effort -= size
                    with OptionalStep():
                        waiting += [(f"{name}.{key}", it) for key, it in _contents_of(one)]
        return found

    def _flatten(self, stored: Members) -> Members:
        """What saved containers hold, at any depth. No container is read for a second object."""
        leaves, waiting = [], collections.deque(stored)
        while waiting:
            name, one = waiting.popleft()
            if type(one) not in _CONTAINERS:
                leaves.append((name, one))
            elif id(one) not in self._flattened:
                self._flattened.add(id(one))
                waiting += [(f"{name}.{key}", it) for key, it in self._items_of(one)]
        return leaves

    def _items_of(self, value: Any) -> Members:
        if isinstance(value, dict):
            return self._by_key(members.pairs_of(value))
        return members.items_of(value) if isinstance(value, _CONTAINERS) else []

    def _by_key(self, pairs: list[tuple[Any, Any]]) -> Members:
        return members.by_key(pairs, self._live_key)

    def _live_key(self, key: Any) -> object:
        if type(key) in (tuple, frozenset):
            return type(key)(map(self._live_key, key))
        return self._live.get(id(key), key)


def _load(stored: dict[str, Any], first: bytes, second: bytes) -> tuple[Any, Any]:
    """Two pickles that share a memo. The unpickler in C is much faster, where it will do."""

    def load_with(unpickler: Any) -> tuple[Any, Any]:
        class Reader(unpickler):  # type: ignore[misc]
            def find_class(self, module: str, name: str) -> Any:
                return (module == REBUILD and stored.get(name)) or _definition()

            def get_extension(self, code: int) -> None:
                self.append(_definition())

        reader, other = Reader(io.BytesIO(first)), Reader(io.BytesIO(second))
        value, other.memo = reader.load(), reader.memo
        return value, other.load()

    # It would put a record in the cache of copyreg's extensions, which every unpickler shares.
    if not vars(copyreg)["_extension_registry"]:
        with contextlib.suppress(pickle.UnpicklingError):  # A user's reducer has made a class.
            return load_with(pickle.Unpickler)
    return load_with(pickle._Unpickler)


def _contents_of(obj: object) -> Members:
    if issubclass(type(obj), _DEFINITIONS):
        return []
    is_container = issubclass(type(obj), _CONTAINERS)
    return members.items_of(obj if is_container else members.attributes_of(obj))


def _agree(stored: Members, live: dict[str, object]) -> bool:
    """Whether the state has attributes under their own names, and containers of their own types."""
    return all(name in live and _shape_of(one) is _shape_of(live[name]) for name, one in stored)


def _shape_of(value: object) -> type | None:
    return type(value) if type(value) in _CONTAINERS else None
