"""Reads back what a file is about to hold, so that its tensors are named by what was saved.

The live value will not do for that. `__getstate__` may have left things out or made copies, and
another thread may have replaced an array since. So the Plain section or the pickle is loaded again,
with nothing imported or called: containers are real, arrays are the tensor table's, native objects
are the live ones, and any other object is a `_Record` of how it would be built.
"""

import contextlib
import io
import pickle
import types
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import REBUILD
from ironpickle._files import plain
from ironpickle._objects import members
from ironpickle._objects.members import Members
from ironpickle._reducing.session import Session

_CONTAINERS = dict, list, tuple
_DEFINITIONS = type, types.FunctionType, types.ModuleType


class _Record:
    """Stands for whatever a pickle imports or builds."""

    # For a framework's tensor: its array and its details.
    parts: tuple[Any, ...] = ()
    state: Any = None
    items: Any = ()

    def __new__(cls, /, *args: Any, **keywords: Any) -> "_Record":
        return object.__new__(_Record)

    def __call__(self, *args: Any) -> "_Record":
        return _Record()

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        self.items = self.items or {}
        self.items[key] = value

    def extend(self, items: list[object]) -> None:
        self.items = self.items or []
        self.items += items

    def append(self, item: object) -> None:
        self.extend([item])


def _make(name: str, *args: Any) -> _Record:
    record = _Record()
    record.parts = args if numpy.ndarray in map(type, args) else ()
    return record


class _Reader(pickle._Unpickler):
    """The unpickler in Python, because the one in C demands real classes."""

    stored: dict[str, Any]

    def find_class(self, module: str, name: str) -> Any:
        return (module == REBUILD and self.stored.get(name)) or _Record()

    def get_extension(self, code: int) -> None:
        """The usual one would put the record in a cache that every unpickler shares."""
        vars(self)["append"](_Record())


class SavedValue:
    """`root` and `members_of` are what `Dump.name_tensors` needs."""

    def __init__(self, session: Session, plain_section: bytes | None) -> None:
        self._objects = {node.number: node.obj for node in session.nodes.values()}
        # By id: the Python half that a native object was saved with.
        self._states: dict[int, object] = {}
        # By id: what a live object was saved as, and the reverse.
        self._saved: dict[int, object] = {}
        self._live: dict[int, object] = {}
        if plain_section is None:
            self.root = self._read_pickle(session)
        else:
            array, native = session.native.array, self._objects.__getitem__
            self.root = _native.decode_plain(plain_section, self._join, array, native)

    def members_of(self, value: Any) -> Members:
        if type(value) is not _Record and not _native.is_native(value):
            return self._items_of(value)
        if type(value) is _Record and value.parts:
            return [("", part) for part in value.parts]
        obj = self._live.get(id(value), value)
        if issubclass(type(obj), _DEFINITIONS):
            return []
        if obj is not value and _native.owns_native(obj):
            return [("", obj)]  # It has a reducer of its own.
        with contextlib.suppress(Exception):  # A proxy may raise anything.
            return self._members_of_object(obj, value)
        return []

    def _members_of_object(self, obj: Any, value: Any) -> Members:
        """The live object gives the names, since its state may have none, or only private ones."""
        if (named := adapters.members(obj)) is not None:
            return self._saved_among(members.items_of(named))
        if value is not obj and issubclass(type(obj), _CONTAINERS):
            return self._items_of(value.items) or self._saved_among(members.items_of(obj))
        if not (attributes := members.attributes_of(obj)):
            return []
        state = self._states.get(id(obj)) if value is obj else value.state
        has_slots = type(state) is tuple and len(state) == 2 and type(state[1]) is dict
        if has_slots and type(state[0]) in (dict, type(None)):  # type: ignore[index]
            state = {**(state[0] or {}), **state[1]}  # type: ignore[index]
        stored = self._items_of(state) if type(state) in _CONTAINERS else [("", state)]
        found = dict(self._saved_among(members.items_of(attributes)))
        found |= {name: one for name, one in stored if name in attributes}
        held = set(map(id, found.values()))
        return [*found.items(), *((name, one) for name, one in stored if id(one) not in held)]

    def _items_of(self, value: Any) -> Members:
        if isinstance(value, dict):
            return members.by_key([(self._live.get(id(k), k), one) for k, one in value.items()])
        return members.items_of(value) if isinstance(value, _CONTAINERS) else []

    def _saved_among(self, live: Members) -> Members:
        return [(name, self._saved[id(one)]) for name, one in live if id(one) in self._saved]

    def _read_pickle(self, session: Session) -> object:
        reader: Any = _Reader(io.BytesIO(session.file.getvalue()))
        reader.stored = {
            "make": _make,
            "array": lambda row, writeable: session.native.array(row),
            "shell": lambda number, cls: self._objects[number],
            "attach": lambda obj, state: self._states.update({id(obj): one for one in state[1:]}),
        }
        root, reader.stored = reader.load(), {}
        # Both memos number the objects alike.
        for key, (number, obj) in session.memo.copy().items():
            self._saved[key] = reader.memo[number]
            self._live[id(reader.memo[number])] = obj
        return root

    def _join(self, name: str, *items: Any) -> object:
        if name == "attributes":
            self._states.update({id(obj): state for obj, state in items[1]})
            return items[0]
        return _make(name, *items) if plain.is_tensor(name) else plain.join(Loading(), name, *items)
