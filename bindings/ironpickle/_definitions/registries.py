"""The tables in which a base's `__init_subclass__`, or a metaclass, lists its classes.

Such a hook runs on the receiver too, so that the class is listed there. But Python does not record
a class's keywords, and a skeleton has no attributes, so the hook sees its defaults. For
`class Large(Model, name="large")` it would set `MODELS["default"]`, which is another class's entry.

So the sender says which entries the class has, in each table that the hooks can reach by name. If
the hooks make other entries on the receiver, those are taken back and the sender's are made.
"""

import gc
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from ironpickle._definitions import hooks
from ironpickle._definitions.hooks import CONSTANTS, MAPS, TABLES, Path

# For each table that has any, a dict, list or set with the class's entries alone.
Entries: TypeAlias = dict[Path, Any]

# In entries, these stand for the class, and for a value that only the hook can make.
_CLASS, _MADE = Ellipsis, NotImplemented
# How deep tables may be in tables.
_MOST_LEVELS = 2


class _Reader:
    """Finds the entries that hold the class, its name, or a key under which the class is listed."""

    def __init__(self, cls: type, tables: dict[Path, Any]) -> None:
        self._cls = cls
        self._words = {cls.__name__, cls.__qualname__} | {
            key
            for table in tables.values()
            if issubclass(type(table), MAPS)
            for key, value in list(table.items())
            if type(key) is str and self._holds(value) and not issubclass(type(value), TABLES)
        }
        # For each table, the values that `_MADE` stands for.
        self.made: dict[Path, list[object]] = {}
        self.entries: Entries = {}
        for path, table in tables.items():
            if own := self._own_part(table, self.made.setdefault(path, []), _MOST_LEVELS):
                self.entries[path] = own

    def _own_part(self, table: Any, made: list[object], levels: int) -> Any:
        if not issubclass(type(table), MAPS):
            items = [self._written(one, made) for one in list(table) if self._concerns(one)]
            return items if issubclass(type(table), list) else set(items)
        own = {}
        for key, value in list(table.items()):
            if issubclass(type(value), TABLES) and not self._is_record(key, value):
                is_reached = levels and self._is_plain(key)
                if is_reached and (part := self._own_part(value, made, levels - 1)):
                    own[self._written(key, made)] = part
            elif (self._concerns(key) or self._concerns(value)) and self._is_plain(key):
                own[self._written(key, made)] = self._written(value, made)
        return own

    def _is_record(self, key: object, table: Any) -> bool:
        """Whether all of it is about the class, as `{"class": cls, "priority": 2}` is."""
        has_class = type(table) is dict and any(one is self._cls for one in list(table.values()))
        return (has_class or self._concerns(key)) and self._is_plain(table)

    def _concerns(self, obj: Any) -> bool:
        if type(obj) is tuple:
            return any(type(one) is str and one in self._words for one in obj) or self._holds(obj)
        return obj in self._words if type(obj) is str else self._holds(obj)

    def _holds(self, obj: object) -> bool:
        """Itself, or a few steps away, as a factory or a record does."""
        if obj is self._cls or not gc.is_tracked(obj):
            return obj is self._cls
        near = list(_parts_of(obj))[:100]
        for _ in range(3):
            if not near or id(self._cls) in map(id, near):
                return bool(near)
            near = [part for one in near for part in _parts_of(one)][:100]
        return False

    def _is_plain(self, obj: Any, levels: int = 3) -> bool:
        if type(obj) in (tuple, list, dict) and levels and len(obj) <= 100:
            parts = [*obj, *obj.values()] if type(obj) is dict else obj
            return all(self._is_plain(one, levels - 1) for one in parts)
        return obj is self._cls or type(obj) in CONSTANTS

    def _written(self, obj: object, made: list[object]) -> Any:
        if self._is_plain(obj):
            return _replaced(obj, self._cls, _CLASS)
        made.append(obj)
        return _MADE


def _parts_of(obj: Any) -> Iterable[object]:
    if type(obj) is types.FunctionType:
        return *(obj.__closure__ or ()), *(obj.__defaults__ or ())
    return () if issubclass(type(obj), type | types.ModuleType) else gc.get_referents(obj)


def _replaced(plain: Any, old: object, new: object) -> Any:
    if type(plain) is dict:
        return dict(_replaced(list(plain.items()), old, new))
    if type(plain) in (tuple, list):
        return type(plain)(_replaced(one, old, new) for one in plain)
    return new if plain is old else plain


def entries_of(cls: type) -> Entries | None:
    """None if its hooks reach no table."""
    tables = hooks.tables_of(type(cls), cls.__bases__)
    return _Reader(cls, tables).entries if tables else None


class Before:
    """The tables as they are before the hooks run."""

    def __init__(self, metaclass: type, bases: tuple[type, ...]) -> None:
        self._tables = hooks.tables_of(metaclass, bases)
        self._copies = {path: list(_copies_of(one)) for path, one in self._tables.items()}

    def correct(self, cls: type, sent: Entries) -> None:
        here = _Reader(cls, self._tables)
        for path, table in self._tables.items():
            if here.entries.get(path) != sent.get(path):
                for inner, copy in self._copies[path]:
                    _restore(inner, copy)
                _merge(table, sent.get(path, ()), cls, here.made[path])


def _copies_of(table: Any, levels: int = _MOST_LEVELS) -> Iterator[tuple[Any, Any]]:
    copy: Any = dict(table.items()) if issubclass(type(table), MAPS) else list(table)
    yield table, copy
    for value in copy.values() if levels and type(copy) is dict else ():
        if issubclass(type(value), TABLES):
            yield from _copies_of(value, levels - 1)


def _restore(table: Any, copy: Any) -> None:
    if type(copy) is dict:
        now = dict(table.items())
        for key in now.keys() - copy.keys():
            del table[key]
        for key, value in copy.items():
            if key not in now or now[key] is not value:
                _put(table, key, value)
    elif issubclass(type(table), list):
        table[:] = copy
    else:
        table.intersection_update(copy)


def _put(table: Any, key: object, value: object) -> None:
    """A table may refuse a key that it has."""
    try:
        table[key] = value
    except Exception:
        del table[key]
        table[key] = value


def _merge(table: Any, own: Any, cls: type, made: list[object]) -> None:
    is_map = issubclass(type(table), MAPS)
    if is_map != (type(own) is dict):
        return
    for key, written in own.items() if is_map else enumerate(own):
        key = _replaced(key, _CLASS, cls)
        if is_map and type(written) in (dict, list, set):
            if not issubclass(type(table.get(key)), TABLES):
                _put(table, key, type(written)())
            _merge(table[key], written, cls, made)
        elif written is not _MADE or made:
            value = made.pop(0) if written is _MADE else _replaced(written, _CLASS, cls)
            if is_map:
                _put(table, key, value)
            elif not issubclass(type(table), list):
                table.add(value)
            elif written is _MADE or value not in table:
                table.append(value)
