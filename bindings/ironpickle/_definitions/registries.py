"""Corrects the tables in which a base's `__init_subclass__`, or a metaclass, lists its classes.

Such a hook runs on the receiver too, so that the class is listed there. But Python does not record
a class's keywords, and a skeleton has no attributes, so the hook sees its defaults. For
`class Large(Model, name="large")` it would set `MODELS["default"]`, which is another class's entry.

So the sender says which entries the class has, and the receiver moves those that the hook has made
to the sender's keys. What the hook has replaced under the wrong key comes back, in every table.
"""

import contextlib
import copy
import functools
import itertools
import operator
from typing import Any, NamedTuple

from ironpickle._definitions import entries, hooks
from ironpickle._definitions.entries import CLASS, LIST, MOST_LEVELS, SET, Entries, Entry
from ironpickle._definitions.hooks import MAPS, TABLES

_ABSENT = object()


class _Taken(NamedTuple):
    """An entry that the hook made under the wrong keys."""

    keys: tuple[Any, ...]
    # What each of the keys led to. From `depth` on, the hook made those for this entry.
    values: list[Any]
    depth: int
    has_replaced: bool


class Before:
    """The tables as they are before the hooks run."""

    def __init__(self, metaclass: type, bases: tuple[type, ...]) -> None:
        self._hooks = hooks.of(metaclass, bases)
        # By id, each dict in them and a copy of it.
        self._copies: dict[int, tuple[Any, dict[Any, Any]]] = {}
        for table in self._hooks.tables.values():
            self._copy(table, MOST_LEVELS)

    def _copy(self, table: Any, levels: int) -> None:
        if issubclass(type(table), MAPS):
            self._copies[id(table)] = table, (items := dict(table.items()))
            if levels and any(issubclass(one, MAPS) for one in entries.samples_of(items.values())):
                for value in items.values():
                    self._copy(value, levels - 1)

    def correct(self, cls: type, sent: Entries) -> None:
        tables, wrong_keys = self._hooks.tables, list[Any]()
        for path, table in tables.items():
            own = [one for one in sent.get(path, ()) if type(one[1]) is not list]
            wrong_keys += self._move(cls, table, own)
        right_keys = [keys[0] for some in sent.values() for keys, _ in some]
        for path, table in tables.items():
            for key in wrong_keys if issubclass(type(table), MAPS) else ():
                if type(key) is not list and key not in right_keys:
                    self._restore(table, key)
            for keys, written in sent.get(path, ()):
                if type(written) is list:
                    with contextlib.suppress(LookupError, TypeError):
                        holder = functools.reduce(operator.getitem, keys[:-1], table)
                        _put(holder, keys[-1], written[0])

    def _move(self, cls: type, table: Any, sent: list[Entry]) -> list[Any]:
        """Returns the table's keys under which the class was, and should not be."""
        missing, wrong = list(sent), []
        for keys, value in entries.entries_in(table):
            if id(cls) in map(id, entries.held_by(value)) and entries.can_travel(keys):
                if (entry := (keys, entries.written(value, cls, self._hooks))) in missing:
                    missing.remove(entry)
                else:
                    wrong.append(self._trace(table, keys, value, sent))
        for one in wrong:
            self._take_back(table, one)
        for keys, written in missing:
            like = next((one for one in wrong if len(one.keys) == len(keys)), None)
            _enter(table, keys, written, cls, like)
            if like:  # It may serve again, but what the hook made around it has one place.
                wrong = [one for one in wrong if one is not like]
                wrong.append(like._replace(depth=len(keys)))
        return [one.keys[0] for one in wrong]

    def _trace(self, top: Any, keys: tuple[Any, ...], value: object, sent: list[Entry]) -> _Taken:
        tables = list(itertools.accumulate(keys[:-1], operator.getitem, initial=top))
        for depth, key in enumerate(keys[:-1]):
            old = self._old(tables[depth], key)
            is_right = any(right[: depth + 1] == keys[: depth + 1] for right, _ in sent)
            if old is not tables[depth + 1] and not is_right:
                return _Taken(keys, [*tables[1:], value], depth, old is not _ABSENT)
        return _Taken(keys, [*tables[1:], value], len(keys) - 1, False)

    def _old(self, table: Any, key: object) -> object:
        return self._copies.get(id(table), (table, {}))[1].get(key, _ABSENT)

    def _take_back(self, top: Any, taken: _Taken) -> None:
        table, key = [top, *taken.values][taken.depth], taken.keys[taken.depth]
        made = taken.values[taken.depth]
        if key is LIST:
            table[:] = [one for one in table if one is not made]
        elif key is SET:
            table.discard(made)
        else:
            self._restore(table, key)

    def _restore(self, table: Any, key: object) -> None:
        if (old := self._old(table, key)) is _ABSENT:
            table.pop(key, None)
        elif table.get(key, _ABSENT) is not old:
            _put(table, key, old)


def _enter(table: Any, keys: tuple[Any, ...], written: Any, cls: type, like: _Taken | None) -> None:
    if type(written) is not dict:
        is_tuple = type(written) is tuple
        value = tuple(cls if one is CLASS else one for one in written) if is_tuple else cls
    elif like:
        value = _with_fields(like.values[-1], written)
    else:
        return
    for depth, key in enumerate(keys[:-1]):
        if not issubclass(type(table), MAPS):
            return
        # What the hook made around the entry moves with it: a record, or a group's first list.
        is_whole = like and depth >= like.depth and like.keys[depth + 1 :] == keys[depth + 1 :]
        if like and is_whole and (like.has_replaced or key not in table):
            _put(table, key, like.values[depth])
        with contextlib.suppress(KeyError):
            table[key]  # A `defaultdict` makes its own kind.
        if key not in table:
            table[key] = _empty(keys[depth + 1], like.values[depth] if like else None)
        table = table[key]
    # A table that has moved here still has the hook's own value.
    moved = like.values[-1] if like and len(keys) > 1 and like.values[-2] is table else value
    if type(keys[-1]) is not list:
        if issubclass(type(table), MAPS):
            _put(table, keys[-1], value)
    elif issubclass(type(table), list):
        at = next((at for at, one in enumerate(table) if one is moved), len(table))
        table[at : at + 1] = [value]
    elif issubclass(type(table), TABLES) and not issubclass(type(table), MAPS):
        table.discard(moved)
        table.add(value)


def _with_fields(record: Any, fields: dict[Any, Any]) -> Any:
    if fields and issubclass(type(record), tuple):
        return tuple.__new__(type(record), [fields.get(*one) for one in enumerate(record)])
    assign = operator.setitem if issubclass(type(record), dict | list) else object.__setattr__
    for key in fields.keys() & entries.fields_of(record):
        assign(record, key, fields[key])
    return record


def _empty(key: object, model: Any) -> Any:
    if model is None:
        return [] if key == LIST else set() if key == SET else {}
    (empty := copy.copy(model)).clear()
    return empty


def _put(table: Any, key: object, value: object) -> None:
    """A table may refuse a key that it has."""
    try:
        table[key] = value
    except Exception:
        del table[key]
        table[key] = value
