"""What a received class's methods read besides the class: their globals and closures."""

import contextlib
import functools
import sys
import types
from collections.abc import Iterable
from typing import Any

from ironpickle._kinds.code import code_in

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


def of(attributes: Iterable[object]) -> dict[tuple[str, str], object]:
    """By function and variable. The functions among them are followed, unless a module has them."""
    found = {}
    pending: list[Any] = [one for one in attributes if type(one) in METHODS]
    seen = set(map(id, pending))
    for method in pending:
        inner = [getattr(method, name, None) for name in METHODS[type(method)]]
        if type(method) is types.FunctionType and not _is_imported(method):
            for name, value in _variables_of(method).items():
                inner.append(value)
                if type(value) not in METHODS:
                    found[method.__qualname__, name] = value
        for one in inner:
            if type(one) in METHODS and id(one) not in seen:
                seen.add(id(one))
                pending.append(one)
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
