"""Gives a base's `__init_subclass__`, or a metaclass, what it had on the sender.

Such a hook runs on the receiver too, so that the class is in its registry there. But a skeleton has
no attributes, and Python does not record a class's keywords. With its defaults, the hook of
`class Large(Model, name="large")` would set `MODELS["default"]`, which is another class's entry.

So the skeleton gets the constants that the hook reads. The keywords are found where the hook has
stored them (`stores.py`), and are passed again. In case one was not found, the sender also lists
the keys under which it has the class. Nothing else of a registry leaves the process.
"""

import contextlib
import enum
import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from ironpickle._base import stock
from ironpickle._definitions import hooks, stores
from ironpickle._definitions.entries import Entries, Entry, fields_of
from ironpickle._definitions.hooks import CONSTANTS, MAPS, Hooks, Path
from ironpickle._definitions.libraries import is_same
from ironpickle._definitions.stores import Keyword, Reading, Store

# Attributes, keywords, and for each dict that the hook stores in, the class's keys there.
Inputs: TypeAlias = tuple[dict[str, Any], dict[str, Any], dict[Path, list[Any]]]

_MOST_ITEMS = 100
_ABSENT = object()


def _is_plain(obj: Any, levels: int = 2) -> bool:
    if type(obj) in CONSTANTS:
        return True
    if type(obj) in (tuple, list, frozenset, set):
        is_small = levels > 0 and len(obj) <= _MOST_ITEMS
        return is_small and all(_is_plain(one, levels - 1) for one in obj)
    named = type(obj) if issubclass(type(obj), enum.Enum) else obj
    return issubclass(type(named), type) and stock.goes_by_reference(named)


def _keys_of(entries: list[Entry]) -> list[Any]:
    """Not the numbers: one may be an id or a count, which each process has its own of."""
    keys = (entry[0][0] for entry in entries)
    return [key for key in keys if type(key) is not int and _is_plain(key)]


def _copied(plain: Any) -> Any:
    """So that a hook which adds to a list does not change the class's attribute twice."""
    return type(plain)(map(_copied, plain)) if type(plain) in (list, set) else plain


class _Family(NamedTuple):
    """What the classes with one metaclass and one list of bases have in common."""

    hooks: Hooks
    reading: Reading
    # The tables that a hook with keywords stores in.
    tables: dict[Path, tuple[Any, Entries]]


class Registries:
    """Reads each hook and each table once in a pass, however many classes they list."""

    def __init__(self) -> None:
        self._families: dict[tuple[type, ...], _Family | None] = {}

    def inputs_of(self, cls: type) -> Inputs | None:
        if (key := (type(cls), *cls.__bases__)) not in self._families:
            self._families[key] = _family_of(cls)
        if (family := self._families[key]) is None:
            return None
        attributes = {
            "".join(name): _copied(value)
            for name, value in vars(cls).items()
            if name in family.hooks.words and not name.endswith("__") and _is_plain(value)
        }
        for store in family.reading.stores:  # The hook itself has given it these.
            if store.table is None and type(store.value) is Keyword:
                attributes.pop(store.keys[0], None)
        tables = [(path, one, its.of(cls)) for path, (one, its) in family.tables.items()]
        keywords = _Matching(cls, family.reading, tables).keywords() if tables else {}
        keys = {
            path: _keys_of(entries)
            for path, table, entries in tables
            if issubclass(type(table), MAPS)
        }
        return (attributes, keywords, keys) if attributes or keywords or keys else None


def _family_of(cls: type) -> _Family | None:
    if (found := hooks.of(type(cls), cls.__bases__)) is None:
        return None
    reading = stores.reading_of(found)
    names = {store.table for store in reading.stores} if reading.has_keywords else ()
    tables = {path: (one, Entries(one)) for path, one in found.tables.items() if path[-1] in names}
    return _Family(found, reading, tables)


class _Matching:
    """Lays the patterns of a hook's stores over what it has stored for one class."""

    def __init__(
        self, cls: type, reading: Reading, tables: list[tuple[Path, Any, list[Entry]]]
    ) -> None:
        self._cls, self._reading = cls, reading
        self._tables = [(path[-1], table, entries) for path, table, entries in tables]
        self._found: dict[str, Any] = {}
        self._items: dict[str, dict[Any, None]] = {}

    def keywords(self) -> dict[str, Any]:
        defaults, switches = self._reading.defaults, self._reading.switches
        for find in (self._holding_the_class, self._under_its_keys):
            for store in self._reading.stores:
                for pattern, value in find(store):
                    self._match(pattern, value)
        flags = [name for name in switches if type(defaults.get(name)) is bool]
        found: dict[str, Any] = {}
        if len(flags) == 1:
            needed, guarded = switches[flags[0]]
            listings = [its for name, _, its in self._tables if guarded is None or name in guarded]
            found = {flags[0]: needed == any(listings)} if listings else {}
        found |= {name: tuple(items) for name, items in self._items.items()} | self._found
        return {
            name: _copied(value)
            for name, value in found.items()
            if name and not is_same(value, defaults.get(name, _ABSENT))
        }

    def _holding_the_class(self, store: Store) -> Iterator[tuple[Any, Any]]:
        if store.table is None and store.keys[0] in vars(self._cls):
            yield store.value, vars(self._cls)[store.keys[0]]
        for name, _, entries in self._tables:
            for entry in entries if name == store.table else ():
                if len(entry) >= len(store.keys) > 0:
                    yield from zip(store.keys, (key for key, _ in entry), strict=False)
                    yield store.value, entry[len(store.keys) - 1][1]

    def _under_its_keys(self, store: Store) -> Iterator[tuple[Any, Any]]:
        """Such as `LIMITS[name] = limit`."""
        known = {Keyword(name): value for name, value in self._found.items()}
        known |= {stores.CLASS: self._cls, stores.NAME: self._cls.__name__}  # type: ignore[dict-item]
        for name, table, _ in self._tables:
            if name == store.table and len(store.keys) == 1 and issubclass(type(table), MAPS):
                with contextlib.suppress(KeyError, TypeError):
                    if (key := known[store.keys[0]]) in table:
                        yield store.value, table[key]

    def _match(self, pattern: Any, value: Any) -> None:
        if type(pattern) is Keyword and _is_plain(value):
            if not pattern.is_item:
                self._found.setdefault(pattern.name, value)
            elif type(value) in CONSTANTS:
                self._items.setdefault(pattern.name, {})[value] = None
        elif type(pattern) is dict:
            fields = fields_of(value)
            # What was given by position is known to be in that order only if the class is.
            in_order = dict(enumerate(fields.values()))
            places = [key for key, part in pattern.items() if part is stores.CLASS]
            if places and all(in_order.get(one) is self._cls for one in places):
                fields = in_order | fields
            for key in pattern.keys() & fields.keys():
                self._match(pattern[key], fields[key])


class Before:
    """The dicts that the hooks store in, as they are before those run."""

    def __init__(
        self, metaclass: type, bases: tuple[type, ...], keys: dict[Path, list[Any]]
    ) -> None:
        found = hooks.of(metaclass, bases) if keys else None
        self._tables = [
            (table, dict(table.items()), keys[path])
            for path, table in (found.tables.items() if found else ())
            if path in keys and issubclass(type(table), MAPS)
        ]

    def correct(self, cls: type) -> None:
        """Moves what the hooks have put under a key that the sender does not have for the class."""
        moves: dict[Any, list[Any]] = {}
        for table, old, right in self._tables:
            changed = _changes(table, old)
            here = _keys_of(Entries(changed).of(cls))
            missing = [key for key in right if key not in changed]
            moves |= {key: missing for key in here if key not in right}
        for table, old, _ in self._tables:
            for wrong in filter(table.__contains__, moves):
                table.update(dict.fromkeys(moves[wrong], table[wrong]))
                if wrong not in old and moves[wrong]:
                    del table[wrong]
                elif wrong in old and table[wrong] is not old[wrong]:
                    table[wrong] = old[wrong]


def _changes(table: Any, old: dict[Any, Any]) -> dict[Any, Any]:
    new = dict(table.items())
    before = map(old.get, new, itertools.repeat(_ABSENT))
    return dict(itertools.compress(new.items(), map(operator.is_not, new.values(), before)))
