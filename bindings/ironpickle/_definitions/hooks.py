"""Finds the tables that a base's `__init_subclass__`, or a metaclass, may fill.

They are the dicts, lists and sets that the names in its code lead to, in a few steps through
globals, closures, attributes and the functions among those. None of that code is run.
"""

import contextlib
import gc
import operator
import types
import weakref
from typing import Any, NamedTuple, TypeAlias

from ironpickle._base import origins, stock
from ironpickle._definitions.bytecode import code_in, given_parameters

# The names that lead to a table. They are the same in every process.
Path: TypeAlias = tuple[str, ...]
_Found: TypeAlias = list[tuple[Path, Any]]

MAPS = dict, weakref.WeakValueDictionary, weakref.WeakKeyDictionary
TABLES = *MAPS, list, set, weakref.WeakSet
CONSTANTS = type(None), bool, int, float, str, bytes
_MOST_STEPS = 4
_MOST_SEARCHES = 256


class Hooks(NamedTuple):
    """What is known of the hooks that run when a class is made."""

    tables: dict[Path, Any]
    take_keywords: bool = False
    # The names of the tables in which they store a keyword's value, as in `LIMITS[name] = limit`.
    keyword_tables: frozenset[str] = frozenset()


class _Search:
    def __init__(self, owners: tuple[type, ...]) -> None:
        self.tables: dict[Path, Any] = {}
        self.names: set[str] = set()
        # By id, each namespace that was read, and the names that were taken from it.
        self._read: dict[int, tuple[Any, set[str]]] = {}
        self._holders: _Found = [((cls.__qualname__,), vars(cls)) for cls in owners]
        pending = [hook for cls in owners for hook in _hooks_of(cls)]
        keywords = [_keywords_of(path[-1], hook) for path, hook in pending]
        self.take_keywords = any(names for _, names in keywords)
        self.keyword_tables = frozenset(
            name for code, names in keywords if code for name in given_parameters(code, names)
        )
        seen = set()
        for _ in range(_MOST_STEPS + 1):
            found: _Found = []
            for path, obj in pending:
                if id(obj) not in seen and type(obj) not in CONSTANTS:
                    seen.add(id(obj))
                    found += self._visit(path, obj)
            for path, namespace in self._holders:
                found += self._named(path, namespace, self.names)
            pending = found
        self._namespaces = [namespace for namespace, _ in self._read.values()]
        self._sources = [namespace for namespace, names in self._read.values() for _ in names]
        self._taken = [name for _, names in self._read.values() for name in names]
        self._outline = self._outline_now()

    def _visit(self, path: Path, obj: Any) -> _Found:
        if type(obj) in (classmethod, staticmethod):
            obj = obj.__func__
        if issubclass(type(obj), TABLES):
            self.tables[path] = obj
        if type(obj) is not types.FunctionType:
            self._holders += [(path, namespace) for namespace in _namespaces_of(obj)]
        elif not _is_machinery(obj.__module__):
            own = {name for code in code_in(obj.__code__) for name in code.co_names}
            self.names |= {name for name in own if not name.endswith("__")}
            cells = zip(obj.__code__.co_freevars, obj.__closure__ or (), strict=True)
            held = [((*path, name), one) for name, cell in cells for one in gc.get_referents(cell)]
            return self._named(path, obj.__globals__, own & self.names) + held
        return []

    def _named(self, path: Path, namespace: Any, names: set[str]) -> _Found:
        found = {name: namespace[name] for name in sorted(namespace.keys() & names)}
        self._read.setdefault(id(namespace), (namespace, set()))[1].update(found)
        return [((*path, name), one) for name, one in found.items()]

    def _outline_now(self) -> list[int]:
        with contextlib.suppress(KeyError):
            values = map(operator.getitem, self._sources, self._taken)
            return [*map(len, self._namespaces), *map(id, values)]
        return []

    def is_current(self) -> bool:
        return self._outline_now() == self._outline


# A library's hook may reach hundreds of functions. These are of imported classes, which stay.
_searches: dict[tuple[type, ...], _Search] = {}


def of(metaclass: type, bases: tuple[type, ...]) -> Hooks:
    related = dict.fromkeys(one for cls in (*bases, metaclass) for one in cls.__mro__[:-1])
    related.pop(type, None)
    if not any(map(_hooks_of, related)):
        return Hooks({})
    owners = tuple(cls for cls in related if not _is_machinery(cls.__module__))
    if not any(map(_hooks_of, owners)):
        return Hooks({})
    imported = tuple(filter(stock.goes_by_reference, owners))
    local = [cls for cls in owners if cls not in imported]
    if any(map(_hooks_of, local)):
        search = _Search(owners)
        return Hooks(search.tables, search.take_keywords, search.keyword_tables)
    if (known := _searches.get(imported)) and known.is_current():
        search = known
    else:
        if len(_searches) > _MOST_SEARCHES:
            _searches.clear()
        search = _searches[imported] = _Search(imported)
    tables = search.tables | {
        (cls.__qualname__, name): vars(cls)[name]
        for cls in local
        for name in sorted(vars(cls).keys() & search.names)
        if issubclass(type(vars(cls)[name]), TABLES)
    }
    return Hooks(tables, search.take_keywords, search.keyword_tables)


def _hooks_of(cls: type) -> _Found:
    names = ("__new__", "__init__") if issubclass(cls, type) else ("__init_subclass__",)
    return [((cls.__qualname__, name), vars(cls)[name]) for name in names if name in vars(cls)]


def _keywords_of(name: str, hook: Any) -> tuple[types.CodeType | None, tuple[str, ...]]:
    function = hook.__func__ if type(hook) in (classmethod, staticmethod) else hook
    if type(function) is not types.FunctionType:
        return None, ()
    code, given_by_python = function.__code__, 1 if name == "__init_subclass__" else 4
    first = min(given_by_python, code.co_argcount)
    return code, code.co_varnames[first : code.co_argcount + code.co_kwonlyargcount]


def _is_machinery(module: object) -> bool:
    return str(module).partition(".")[0] == "ironpickle" or origins.is_standard(module)


def _namespaces_of(obj: Any) -> list[Any]:
    if issubclass(type(obj), types.ModuleType):
        return [] if _is_machinery(vars(obj).get("__name__")) else [vars(obj)]
    is_class = issubclass(type(obj), type)
    classes = (obj if is_class else type(obj)).__mro__
    namespaces: list[Any] = [vars(cls) for cls in classes if not _is_machinery(cls.__module__)]
    if not is_class and (namespaces or type(obj) is types.SimpleNamespace):
        with contextlib.suppress(AttributeError):
            namespaces.insert(0, object.__getattribute__(obj, "__dict__"))
    return namespaces
