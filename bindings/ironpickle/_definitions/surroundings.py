"""What a class's methods consist of: their code, and the globals and closures that they read.

A message's functions may be incomplete when its class arrives, if they refer to each other. So two
sets of methods are compared part by part, and only in the parts that both have.
"""

import contextlib
import functools
import sys
import types
from collections.abc import Mapping
from typing import Any

from ironpickle._definitions.code import code_in

# Each kind of method, and the attributes that hold its functions.
METHODS: dict[type, tuple[str, ...]] = {
    types.FunctionType: (),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.partialmethod: ("func",),
    type(functools.cache(len)): ("__wrapped__",),
}


def of(attributes: Mapping[str, object]) -> dict[tuple[str, ...], object]:
    """Each part by its path, such as ("run", "helper", "TABLE"). Functions are followed."""
    found: dict[tuple[str, ...], object] = {}
    pending: list[tuple[tuple[str, ...], Any]] = [
        ((name,), one) for name, one in attributes.items()
    ]
    seen = set()
    for path, part in pending:
        if type(part) is types.FunctionType:
            found[path] = part.__code__
        elif type(part) not in METHODS:
            found[path] = part
        if type(part) in METHODS and id(part) not in seen:
            seen.add(id(part))
            inner = {name: getattr(part, name, None) for name in METHODS[type(part)]}
            if type(part) is types.FunctionType and not _is_imported(part):
                inner = _variables_of(part)
            pending += [((*path, name), one) for name, one in inner.items()]
    return found


def _is_imported(function: types.FunctionType) -> bool:
    return function.__globals__ is getattr(sys.modules.get(function.__module__), "__dict__", None)


def _variables_of(function: types.FunctionType) -> dict[str, object]:
    code, scope = function.__code__, function.__globals__
    # Attributes' names too: telling them from globals would cost many times the load.
    names = (name for part in code_in(code) for name in part.co_names)
    variables = {name: scope[name] for name in names if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is empty.
            variables[name] = cell.cell_contents
    return variables
