"""Finds what a base's `__init_subclass__`, or a metaclass, can reach.

That is the tables (dicts, lists and sets) and the functions that the names in its code lead to, in
a few steps through globals, closures and attributes. None of that code is run.
"""

import collections
import contextlib
import gc
import operator
import types
import weakref
from typing import Any, NamedTuple, TypeAlias

from ironpickle._base import origins, stock
from ironpickle._definitions.bytecode import code_in, words_in

# The names that lead to a table. They are the same in every process.
Path: TypeAlias = tuple[str, ...]
_Found: TypeAlias = list[tuple[Path, Any]]

MAPS = dict, weakref.WeakValueDictionary, weakref.WeakKeyDictionary
TABLES = *MAPS, list, set, weakref.WeakSet
CONSTANTS = type(None), bool, int, float, str, bytes
_MOST_STEPS = 4
_MOST_SEARCHES = 256


class Hooks(NamedTuple):
    """The hooks that run when a class is made, and what they reach."""

    own: list[types.FunctionType]
    tables: dict[Path, Any]
    # By the last name that leads to each.
    helpers: dict[str, types.FunctionType]
    # The names and texts in the code of all those functions.
    words: set[object]


class _Search:
    def __init__(self, owners: tuple[type, ...]) -> None:
        pending = [hook for cls in owners for hook in _hooks_of(cls)]
        own = [hook for _, hook in pending if type(hook) is types.FunctionType]
        self.found = Hooks(own, {}, {}, set())
        self.names: set[str] = set()
        # By id, each namespace that was read, and the names that were taken from it.
        self._read: dict[int, tuple[Any, set[str]]] = {}
        self._holders: _Found = [((cls.__qualname__,), vars(cls)) for cls in owners]
        seen = set()
        for _ in range(_MOST_STEPS + 1):
            found: _Found = []
            for path, obj in pending:
                if id(obj) not in seen and type(obj) not in CONSTANTS:
                    seen.add(id(obj))
                    found += self._visit(path, _unwrapped(obj))
            for path, namespace in self._holders:
                found += self._named(path, namespace, self.names)
            pending = found
        self._namespaces = [namespace for namespace, _ in self._read.values()]
        self._sources = [namespace for namespace, names in self._read.values() for _ in names]
        self._taken = [name for _, names in self._read.values() for name in names]
        self._outline = self._outline_now()

    def _visit(self, path: Path, obj: Any) -> _Found:
        if issubclass(type(obj), TABLES):
            self.found.tables[path] = obj
        elif any(one is collections.UserDict for one in type(obj).__mro__):
            self.found.tables[path] = vars(obj).get("data", {})
        if type(obj) is not types.FunctionType:
            self._holders += [(path, namespace) for namespace in _namespaces_of(obj)]
        elif not _is_machinery(obj.__module__):
            self.found.helpers.setdefault(path[-1], obj)
            self.found.words.update(words_in(obj.__code__, with_locals=False))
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


def exist_for(metaclass: type, bases: tuple[type, ...]) -> bool:
    return bool(_owners_of(metaclass, bases))


def _owners_of(metaclass: type, bases: tuple[type, ...]) -> tuple[type, ...]:
    """The classes that a hook may reach by itself. Empty if there is no hook."""
    related = dict.fromkeys(one for cls in (*bases, metaclass) for one in cls.__mro__[:-1])
    related.pop(type, None)
    if not any(map(_hooks_of, related)):
        return ()
    owners = tuple(cls for cls in related if not _is_machinery(_module_of(cls)))
    return owners if any(map(_hooks_of, owners)) else ()


def of(metaclass: type, bases: tuple[type, ...]) -> Hooks | None:
    """None unless there are hooks, and they reach a table."""
    if not (owners := _owners_of(metaclass, bases)):
        return None
    imported = tuple(cls for cls in owners if _module_of(cls) and stock.goes_by_reference(cls))
    local = [cls for cls in owners if cls not in imported]
    if any(map(_hooks_of, local)):
        search = _Search(owners)
    elif (known := _searches.get(imported)) and known.is_current():
        search = known
    else:
        if len(_searches) > _MOST_SEARCHES:
            _searches.clear()
        search = _searches[imported] = _Search(imported)
    tables = search.found.tables | {
        (cls.__qualname__, name): vars(cls)[name]
        for cls in local
        for name in sorted(vars(cls).keys() & search.names)
        if issubclass(type(vars(cls)[name]), TABLES)
    }
    return search.found._replace(tables=tables) if tables else None


def _hooks_of(cls: type) -> _Found:
    names = ("__new__", "__init__") if issubclass(cls, type) else ("__init_subclass__",)
    own = vars(cls)
    return [((cls.__qualname__, name), _unwrapped(own[name])) for name in names if name in own]


def _unwrapped(obj: Any) -> Any:
    return obj.__func__ if type(obj) in (classmethod, staticmethod) else obj


def _module_of(cls: type) -> object:
    return getattr(cls, "__module__", None)  # A compiled class may have none.


def _is_machinery(module: object) -> bool:
    return str(module).partition(".")[0] == "ironpickle" or origins.is_standard(module)


def _namespaces_of(obj: Any) -> list[Any]:
    if issubclass(type(obj), types.ModuleType):
        return [] if _is_machinery(vars(obj).get("__name__")) else [vars(obj)]
    is_class = issubclass(type(obj), type)
    classes = (obj if is_class else type(obj)).__mro__
    namespaces: list[Any] = [vars(cls) for cls in classes if not _is_machinery(_module_of(cls))]
    if not is_class and (namespaces or type(obj) is types.SimpleNamespace):
        with contextlib.suppress(AttributeError):
            namespaces.insert(0, object.__getattribute__(obj, "__dict__"))
    return namespaces
