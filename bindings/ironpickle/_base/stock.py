"""Every use of cloudpickle's private names. pyproject.toml pins the versions that have them."""

import os
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from cloudpickle import cloudpickle as _stock

from ironpickle import _native

reducers: dict[type, Callable[[Any], Any]] = _stock.Pickler._dispatch_table

by_value_modules: set[str] = _stock._PICKLE_BY_VALUE_MODULES
_native.upcalls.by_value_modules = by_value_modules
goes_by_reference: Callable[[Any], bool] = _stock._should_pickle_by_reference
global_names: Callable[[types.CodeType], Iterable[str]] = _stock._extract_code_globals

# A class that goes by value has one id in every process, under stock cloudpickle too.
track: Callable[[str, type], type] = _stock._lookup_class_or_track
# The id of the process that defined each class. A forked child does not count as its definer.
_definers: weakref.WeakKeyDictionary[type, int | None] = weakref.WeakKeyDictionary()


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


def class_with(class_id: str) -> type | None:
    found: type | None = _stock._DYNAMIC_CLASS_TRACKER_BY_ID.get(class_id)
    return found


def reduce_builtin_class(cls: type) -> Any:
    """For a class such as `NoneType`, which no module holds. None for any other."""
    if cls in _stock._BUILTIN_TYPE_NAMES:
        return _stock._class_reduce(cls)
    return None


class Functions:
    """Reduces functions by value. Those that share their globals here share them there."""

    def __init__(self) -> None:
        self.globals_ref: dict[int, dict[str, Any]] = {}

    _function_getnewargs = _stock.Pickler._function_getnewargs
    reduce = _stock.Pickler._dynamic_function_reduce


def is_named(definition: Any) -> bool:
    """Whether its module and its qualified name lead to it."""
    found: Any = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is definition


def is_stock(reducer: object) -> bool:
    """Whether it is cloudpickle's own, in any project's copy."""
    return "cloudpickle" in str(getattr(reducer, "__module__", "")).split(".")


def share_registry(copy: types.ModuleType) -> None:
    """Makes `register_pickle_by_value` in another project's copy of cloudpickle count for us."""
    by_value_modules.update(copy._PICKLE_BY_VALUE_MODULES)
    vars(copy)["_PICKLE_BY_VALUE_MODULES"] = by_value_modules
