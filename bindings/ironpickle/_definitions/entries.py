"""Finds a class's entries in the tables that its hooks fill, and writes them as plain values.

An entry counts if it holds the class itself: it is the class, a tuple or a factory with the class
in it, or a *record*, an object with the class in one of its fields. Only its keys travel, since the
rest of a table is its own process's data. But a hook with keywords stores them somewhere, so for
such a hook the constants in the class's records travel too, and those that it stores under the
class's key in another table.
"""

import contextlib
import enum
import functools
import gc
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from ironpickle._base import stock
from ironpickle._definitions import hooks
from ironpickle._definitions.hooks import CONSTANTS, MAPS, TABLES, Hooks, Path

# The keys that lead to an entry, and its value. For an item, the last key is `LIST` or `SET`.
Entry: TypeAlias = tuple[tuple[Any, ...], Any]
# As they travel. A value is `CLASS`, a tuple, a dict of the fields to set in what the hook makes,
# or a list with one constant, which is beside the class and does not hold it.
Entries: TypeAlias = dict[Path, list[Entry]]

CLASS = Ellipsis
# No dict has such a key.
LIST: Any = ["list"]
SET: Any = ["set"]
# How deep tables may be in tables.
MOST_LEVELS = 2
_HOLDERS = type, tuple, types.FunctionType, types.MethodType, functools.partial


def entries_in(table: Any, levels: int = MOST_LEVELS) -> Iterator[Entry]:
    """Those that may hold a class."""
    is_map = issubclass(type(table), MAPS)
    item = LIST if issubclass(type(table), list) else SET
    kinds = {
        kind
        for kind, sample in samples_of(table.values() if is_map else table).items()
        if issubclass(kind, _HOLDERS + TABLES * is_map) or _is_record(sample)
    }
    if not kinds:
        return
    for key, value in list(table.items()) if is_map else [(item, one) for one in list(table)]:
        if type(value) not in kinds:
            continue
        if not (is_map and issubclass(type(value), TABLES)):
            yield (key,), value
        elif levels:
            yield from (((key, *keys), one) for keys, one in entries_in(value, levels - 1))


def samples_of(values: Iterable[object]) -> dict[type, object]:
    """The last of each type. A table may be huge, so this runs no Python code for each value."""
    listed = list(values)
    return dict(zip(map(type, listed), listed, strict=True))


def _is_record(obj: object) -> bool:
    return any(issubclass(kind, type) for kind in samples_of(fields_of(obj).values()))


def fields_of(record: Any) -> dict[Any, Any]:
    kind = type(record)
    if issubclass(kind, dict):
        return dict(record)
    if issubclass(kind, tuple | list):
        return dict(enumerate(record))
    if kind in CONSTANTS or issubclass(kind, (*_HOLDERS, types.ModuleType)):
        return {}
    fields = {}
    for base in kind.__mro__:
        for name, one in vars(base).items() if "__slots__" in vars(base) else ():
            if type(one) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    fields[name] = one.__get__(record)
    with contextlib.suppress(AttributeError):
        fields |= object.__getattribute__(record, "__dict__")
    return fields


def held_by(value: Any) -> Iterable[Any]:
    """Itself, or the parts of a factory or a record."""
    if issubclass(type(value), type):
        return (value,)
    if type(value) is types.FunctionType:
        return *gc.get_referents(*value.__closure__ or ()), *(value.__defaults__ or ())
    if type(value) is types.MethodType:
        return (value.__self__,)
    if issubclass(type(value), functools.partial):
        return value.func, *value.args
    return fields_of(value).values()


def _is_plain(obj: Any) -> bool:
    if type(obj) in CONSTANTS:
        return True
    if type(obj) is tuple:
        return all(type(one) is not tuple and _is_plain(one) for one in obj)
    named = type(obj) if issubclass(type(obj), enum.Enum) else obj
    return issubclass(type(named), type) and stock.goes_by_reference(named)


def _constants_in(record: object) -> dict[Any, Any]:
    return {key: one for key, one in fields_of(record).items() if _is_plain((key, one))}


def can_travel(keys: tuple[Any, ...]) -> bool:
    return all(type(key) is list or _is_plain(key) for key in keys)


def written(value: Any, cls: type, found: Hooks) -> Any:
    if type(value) is tuple and all(one is cls or _is_plain(one) for one in value):
        return tuple(CLASS if one is cls else one for one in value)
    if value is cls:
        return CLASS
    return _constants_in(value) if found.take_keywords else {}


class Index:
    """Reads each table once in a pass, however many classes it lists."""

    def __init__(self) -> None:
        self._hooks: dict[tuple[type, ...], Hooks] = {}
        # By the id of a table in the above, and then by the id of a class.
        self._entries: dict[int, dict[int, list[Entry]]] = {}
        # By id, whether a table within a table is about one class alone.
        self._is_for_one: dict[int, bool] = {}
        self._by_name: dict[tuple[str, str], type] = {}

    def has_learnt(self, session: object) -> bool:
        return False

    def entries_of(self, cls: type) -> Entries | None:
        """None if its hooks reach no table."""
        if (found := self._hooks.get(key := (type(cls), *cls.__bases__))) is None:
            found = self._hooks[key] = hooks.of(type(cls), cls.__bases__)
        if not found.tables:
            return None
        listed = [self._by_class(table) for table in found.tables.values()]
        if not any(id(cls) in one for one in listed):
            # Its cell has been run again, and its methods may look for the entries of its name.
            cls = self._by_name.get((str(cls.__module__), cls.__qualname__), cls)
        own = {
            path: [one for one in self._by_class(table).get(id(cls), ()) if can_travel(one[0])]
            for path, table in found.tables.items()
        }
        tops = {keys[0] for some in own.values() for keys, _ in some if type(keys[0]) is not list}
        entries = {}
        for path, table in found.tables.items():
            some = [(keys, written(value, cls, found)) for keys, value in own[path]]
            if found.take_keywords:
                some += [one for keys, _ in own[path] for one in self._beside(table, keys)]
            if path[-1] in found.keyword_tables and issubclass(type(table), MAPS):
                keys = [key for key in sorted(tops, key=repr) if key in table]
                some += [((key,), [table[key]]) for key in keys if _is_plain(table[key])]
            if some:
                entries[path] = some
        return entries

    def _by_class(self, table: Any) -> dict[int, list[Entry]]:
        if (found := self._entries.get(id(table))) is None:
            found = self._entries[id(table)] = {}
            for entry in entries_in(table):
                held = {id(one): one for one in held_by(entry[1]) if issubclass(type(one), type)}
                for cls in held.values():
                    found.setdefault(id(cls), []).append(entry)
                    self._by_name[str(cls.__module__), cls.__qualname__] = cls
        return found

    def _beside(self, table: Any, keys: tuple[Any, ...]) -> list[Entry]:
        """The constants of a dict or list that is a record, as `{"class": cls, "limit": 9}` is."""
        if len(keys) == 1:
            return []
        record = functools.reduce(operator.getitem, keys[:-1], table)
        if id(record) not in self._is_for_one:
            self._is_for_one[id(record)] = len(list(entries_in(record, 0))) == 1
        constants = _constants_in(record) if self._is_for_one[id(record)] else {}
        return [((*keys[:-1], key), [one]) for key, one in constants.items()]
