"""Objects that an imported module owns, and that must therefore be the receiver's own.

An object's *home* is a module that goes by reference, and its name there or in one of that module's
classes. Having one is not enough: a library's settings or random generator travel by value, since
the sender may have changed them. The receiver's own is used for:

- a sentinel, a lock, a context variable, a thread-local or a logger, whose identity is its point;
- an object that cannot be saved, or that only a weak reference in the value points to.
"""

import contextvars
import importlib
import logging
import multiprocessing.context
import operator
import sys
import threading
import types
from collections.abc import Iterator, Set
from typing import Any

from ironpickle import _native
from ironpickle._base import origins, stock, versions
from ironpickle._base.errors import LoadError
from ironpickle._base.rebuilders import made, rebuilder, then

Home = tuple[str, str]

_SHARED = type(threading.Lock()), type(threading.RLock()), threading.local, contextvars.ContextVar
# The attributes that a sentinel may have, without their underscores.
_LABELS = {"doc", "docstring", "label", "module", "module_name", "name", "qualname", "repr"}
# What these hold belongs to the process, or to its user.
_NO_OWNERS = {"__main__", "__mp_main__", "builtins", "sys"}

# Of the instances of `_classes`, by id. The modules are read once each, as they are imported.
_homes: dict[int, Home] = {}
_classes: dict[int, type] = {}
_read: set[str] = set()
_module_count = 0


def has_instances(cls: type) -> bool:
    """Whether a module may own one of them for its identity."""
    global _module_count
    if not _counts_by_identity(cls):
        return False
    if _module_count != (count := len(sys.modules)):
        _read_new_modules()
        _module_count = count
    return id(cls) in _classes


def _counts_by_identity(cls: Any) -> bool:
    if (type(cls) is type and cls in _SHARED) or _is_logger_class(cls):
        return True
    return (
        getattr(cls, "__module__", None) != "__main__"
        and cls.__eq__ is object.__eq__
        and (cls.__reduce__, cls.__reduce_ex__) == (object.__reduce__, object.__reduce_ex__)
        and (cls is object or not _native.is_compiled(cls))
    )


def _read_new_modules() -> None:
    answers: dict[int, bool] = {}
    for module in [name for name in sys.modules.copy() if name not in _read]:
        for prefix, names in _namespaces_of(module):
            for name, obj in names.items():
                cls = type(obj)
                if id(cls) not in answers:
                    answers[id(cls)] = _counts_by_identity(cls)
                if answers[id(cls)]:
                    _classes[id(cls)] = cls
                    if id(obj) not in _homes or module == cls.__module__:
                        _homes[id(obj)] = module, f"{prefix}{name}"
        found = sys.modules.get(module)
        spec = vars(found).get("__spec__") if type(found) is types.ModuleType else None
        if not getattr(spec, "_initializing", False):
            _read.add(module)


def _namespaces_of(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    module = sys.modules.get(name)
    if type(module) is not types.ModuleType or name in _NO_OWNERS or module.__name__ != name:
        return
    yield "", (names := vars(module).copy())
    for key, cls in names.items():
        if issubclass(type(cls), type) and vars(cls).get("__module__") == name:
            yield f"{key}.", vars(cls).copy()


def is_at(home: Home, obj: object) -> bool:
    module = sys.modules.get(home[0])
    try:
        return operator.attrgetter(home[1])(module) is obj and stock.goes_by_reference(module)
    except Exception:
        return False


def homes_of(ids: Set[int]) -> dict[int, Home]:
    """Of any objects. This reads every module, so it is for what is rare."""
    found: dict[int, Home] = {}
    for module in sys.modules.copy():
        for prefix, names in _namespaces_of(module):
            for name, obj in () if ids.isdisjoint(map(id, names.values())) else names.items():
                if id(obj) in ids and is_at(home := (module, f"{prefix}{name}"), obj):
                    found.setdefault(id(obj), home)
    return found


def home_by_identity(obj: Any) -> Home | None:
    home = _homes.get(id(obj))
    if home is None or not is_at(home, obj):
        return None
    if type(obj) in _SHARED:
        return home
    if is_logger(obj):
        # The standard ones go by their own names. A child that is starting inherits others' sinks.
        is_named = isinstance(obj, logging.Logger) and is_named_logger(obj)
        return None if is_named or multiprocessing.context.get_spawning_popen() else home
    if not _counts_by_identity(type(obj)):
        return None
    state = object.__getstate__(obj) or {}
    parts: Any = state if isinstance(state, tuple) else [state]
    is_sentinel = all(
        str(name).strip("_") in _LABELS and isinstance(value, str | None)
        for part in parts
        for name, value in (part or {}).items()
    )
    # Among the user's own objects, one that has only a name may be anything.
    return home if is_sentinel and (not state or origins.is_library(home[0])) else None


def is_logger(obj: object) -> bool:
    return _is_logger_class(type(obj))


def _is_logger_class(cls: type) -> bool:
    """A class that records metrics may have such a name too."""
    return issubclass(cls, logging.Logger) or (
        cls.__name__.endswith("Logger")
        and all(hasattr(cls, level) for level in ("debug", "info", "warning"))
        and origins.is_installed(cls.__module__)
    )


def is_named_logger(logger: logging.Logger) -> bool:
    return logger is logging.root or logging.root.manager.loggerDict.get(logger.name) is logger


class _Copy:
    def __init__(self, reduced: Any) -> None:
        self._reduced = reduced

    def __reduce__(self) -> Any:
        return self._reduced


def blank_like(sentinel: object) -> Any:
    """Its own `__getstate__` may refuse, precisely since a copy would not do."""
    return then((object.__new__, (type(sentinel),)), "attributes", object.__getstate__(sentinel))


def settings_of(obj: object) -> dict[str, object]:
    """Its public numbers and strings. If those differ, another object cannot stand in for it."""
    attributes = getattr(obj, "__dict__", {})
    simple = bool, int, float, str
    return {key: one for key, one in attributes.items() if key[0] != "_" and type(one) in simple}


def refer_to(obj: object, home: Home, settings: dict[str, object], copy: Any = None) -> Any:
    """`copy` is a reduction, for a receiver whose module lacks such an object."""
    spare = [] if copy is None else [_Copy(copy)]
    return made("owned", *home, type(obj).__qualname__, settings, *spare)


@rebuilder("owned")
def _find(module: str, name: str, kind: str, settings: dict[str, object], *spare: object) -> object:
    try:
        own = operator.attrgetter(name)(importlib.import_module(module))
    except (AttributeError, ImportError) as error:
        if isinstance(error, ImportError) and not spare:
            raise
        own = None
    is_alike = type(own).__qualname__ == kind
    if spare:
        has_state = is_alike and type(own) not in _SHARED
        is_same = not has_state or object.__getstate__(own) == object.__getstate__(spare[0])
        return own if is_alike and is_same else spare[0]
    if type(own) in versions.SENTINEL and origins.is_standard(module):
        return own  # In an older Python it had a class of its own.
    differing = [key for key, one in settings.items() if getattr(own, key, None) != one]
    if is_alike and not differing:
        return own
    has = f"one with another {differing[0]}" if is_alike else "none"
    raise LoadError(
        f"the data needs the {kind} at {module}.{name}, which cannot travel, and this process has "
        f"{has} there. Set it up before loading, or leave it out in __getstate__."
    )
