"""Every use of cloudpickle's private names. pyproject.toml pins the versions that have them."""

import os
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

from cloudpickle import cloudpickle as _stock

from ironpickle import _native

reducers: dict[type, Callable[[Any], Any]] = _stock.Pickler._dispatch_table
_native.upcalls.stock_reducers = reducers

# Other projects' copies of cloudpickle have this name too.
BY_VALUE_MODULES = "_PICKLE_BY_VALUE_MODULES"
by_value_modules: set[str] = getattr(_stock, BY_VALUE_MODULES)
_native.upcalls.by_value_modules = by_value_modules
subimport: Callable[[str], types.ModuleType] = _stock.subimport
goes_by_reference: Callable[[Any], bool] = _stock._should_pickle_by_reference

# A class that goes by value has one id in every process, under stock cloudpickle too.
track: Callable[[str, type], type] = _stock._lookup_class_or_track
# The id of the process that defined each class. A forked child does not count as its definer.
_definers: weakref.WeakKeyDictionary[type, int | None] = weakref.WeakKeyDictionary()


def _free_class_tracker() -> None:
    """In a forked child. A thread that was giving a class its id is not there to finish."""
    was_in_use = _stock._DYNAMIC_CLASS_TRACKER_LOCK.locked()
    # Always, since a thread that has just won the lock marks it only when it runs again.
    _stock._DYNAMIC_CLASS_TRACKER_LOCK = threading.Lock()
    if was_in_use:
        for cls, class_id in list(_stock._DYNAMIC_CLASS_TRACKER_BY_CLASS.items()):
            _stock._DYNAMIC_CLASS_TRACKER_BY_ID.setdefault(class_id, cls)


os.register_at_fork(after_in_child=_free_class_tracker)


def id_of(cls: type, is_ours: bool = False) -> str:
    """Gives the class an id if it has none, in which case this process has defined it.

    Stock cloudpickle may have given one to a class of this process, and `is_ours` says so.
    """
    if is_ours or cls not in _stock._DYNAMIC_CLASS_TRACKER_BY_CLASS:
        _definers.setdefault(cls, os.getpid())
    class_id: str = _stock._get_or_create_tracker_id(cls)
    return class_id


def was_defined_here(cls: type) -> bool:
    """Asked about a class that has just arrived. One that is new here is marked as received."""
    return _definers.setdefault(cls, None) == os.getpid()


def is_own_class(cls: type) -> bool:
    """`was_defined_here` for any class, which it leaves unmarked."""
    return _definers.get(cls) == os.getpid()


def class_with(class_id: str) -> type | None:
    found: type | None = _stock._DYNAMIC_CLASS_TRACKER_BY_ID.get(class_id)
    return found


def forget_classes(is_outdated: Callable[[type], bool]) -> None:
    """A message that has one of these received classes will make it anew."""
    with _stock._DYNAMIC_CLASS_TRACKER_LOCK:
        for class_id, cls in list(_stock._DYNAMIC_CLASS_TRACKER_BY_ID.items()):
            if not is_own_class(cls) and is_outdated(cls):
                del _stock._DYNAMIC_CLASS_TRACKER_BY_ID[class_id]


def reduce_builtin_class(cls: type) -> Any:
    """For a class such as `NoneType`, which no module holds. None for any other."""
    if cls in _stock._BUILTIN_TYPE_NAMES:
        return _stock._class_reduce(cls)
    return None


def copied(name: object) -> object:
    """A copy is never in the memo, so the bytes do not depend on which strings are one object."""
    return (name + " ")[:-1] if type(name) is str else name


def reduce_module(module: types.ModuleType) -> Any:
    rebuild, (name, *state) = reducers[types.ModuleType](module)
    return rebuild, (copied(name), *state)


def import_of(module: str) -> Any:
    """The reduction of a module that goes by reference."""
    return subimport, (copied(module),)


def is_named(definition: Any) -> bool:
    """Whether its module and its qualified name lead to it."""
    found: Any = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is definition


def is_stock(reducer: object) -> bool:
    """Whether it is cloudpickle's own, in any project's copy."""
    return "cloudpickle" in str(getattr(reducer, "__module__", "")).split(".")
