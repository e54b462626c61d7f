"""The globals of a function that an installed library has made, such as a decorator's wrapper.

The function goes by value, since no name leads to it. But it works with the rest of its library, so
it gets the globals of the receiver's own module, and not copies. If those that it reads are simple,
they go along as spares, for a receiver that lacks the library or has another version of it.

If the sender has changed a setting that the function reads, the receiver's own would give another
result. The function then gets copies, as with cloudpickle.
"""

import collections
import functools
import importlib
import itertools
import logging
import re
import sys
import types
from typing import Any

from ironpickle._base import adapters, origins, stock, versions
from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import Loading, make, rebuilder
from ironpickle._definitions import source_table
from ironpickle._definitions.bytecode import names_with
from ironpickle._reducing.manifest import Manifest

_CONSTANTS = {type(None), bool, int, float, complex, str, bytes, re.Pattern, logging.Logger}
_CONTAINERS = {tuple, list, set, frozenset, dict}
_DEFINITIONS = type, types.FunctionType, types.BuiltinFunctionType
_MOST_SPARE_PARTS = 256
_STORES = "STORE_NAME", "STORE_GLOBAL"


def owner_of(scope: dict[str, Any]) -> str | None:
    """The name of the installed module that has these globals, if a receiver can import it."""
    if (spec := scope.get("__spec__")) is None:
        return None
    name: str = getattr(spec, "name", "")
    module = sys.modules.get(name)
    if getattr(module, "__dict__", None) is not scope or not stock.goes_by_reference(module):
        return None
    package = name.partition(".")[0]
    # A framework may be built from source. Our own modules' names must stay out of pickles.
    if package == "ironpickle" or not (package in adapters.NAMES or origins.is_library(name)):
        return None
    if package != name and spec.origin != "frozen":  # A library may generate modules elsewhere.
        folders = getattr(sys.modules.get(package), "__path__", ())
        return name if str(spec.origin).startswith(tuple(folders)) else None
    return name


def reads_changed_setting(owner: str, code: types.CodeType, read: dict[str, Any]) -> bool:
    """Whether a global that it only reads no longer has the constant that its module gave it."""
    if not read or origins.is_standard(owner) or adapters.is_framework(owner):
        return False
    defaults = _constants_of(owner)
    changed = {key for key in read.keys() & defaults if not is_same(read[key], defaults[key])}
    return bool(changed and changed - names_with(code, "STORE_GLOBAL"))


def is_same(value: object, constant: object) -> bool:
    return type(value) is type(constant) and value == constant


@functools.cache
def _constants_of(owner: str) -> dict[str, object]:
    """The names that the module's top level assigns once, and a constant at that."""
    try:
        code = sys.modules[owner].__spec__.loader.get_code(owner)  # type: ignore[union-attr]
        steps = list(versions.instructions(code))
    except Exception:  # Not every loader has code.
        return {}
    stores = [pair for pair in itertools.pairwise(steps) if pair[1].name in _STORES]
    counts = collections.Counter(store.value for _, store in stores)
    return {
        store.value: load.value
        for load, store in stores
        if load.name == "LOAD_CONST" and counts[store.value] == 1
    }


def reference_to(
    owner: str, scope: dict[str, Any], read: dict[str, Any], manifest: Manifest
) -> Call:
    """It loads as that module's globals, or else as `scope` with what the function reads."""
    has_spares = not origins.is_standard(owner) and _are_simple(read, owner.partition(".")[0])
    manifest.add_import(owner, is_required=not has_spares)
    return Call(make, "globals", "".join(owner), scope, read if has_spares else None)


def _are_simple(read: dict[str, Any], package: str) -> bool:
    """Whether they are few, and load without the package."""
    parts = list(read.values())
    for part in parts:
        kind = type(part)
        if kind in _CONTAINERS and len(parts) + len(part) <= _MOST_SPARE_PARTS:
            parts += [*part, *part.values()] if kind is dict else part
        elif kind is types.ModuleType or issubclass(kind, _DEFINITIONS):
            home = part.__name__ if kind is types.ModuleType else str(part.__module__)
            is_named = kind is types.BuiltinFunctionType or stock.goes_by_reference(part)
            if not is_named or home.partition(".")[0] in (package, "None"):
                return False
        elif kind not in _CONSTANTS:
            return False
    return True


@rebuilder("globals", takes_loading=True)
def _find_globals(
    loading: Loading, owner: str, scope: dict[str, Any], spares: dict[str, Any] | None
) -> Any:
    try:
        own = vars(importlib.import_module(owner))
    except Exception:
        if spares is None:
            raise
    else:
        if lacking := (loading.sources or source_table.NONE).spare_globals.get(owner):
            return own | lacking
        if spares is None or spares.keys() <= own.keys():
            return own
    scope.update(spares)
    return scope
