"""Functions that torch has made at run time. They go by value, but must use torch's own globals."""

import importlib
import sys
import types
from typing import Any

from ironpickle._base.rebuilders import made, rebuilder, then

_ATTRIBUTES = [
    "__annotations__",
    "__defaults__",
    "__dict__",
    "__doc__",
    "__kwdefaults__",
    "__module__",
    "__name__",
    "__qualname__",
]


def reduce_function(function: types.FunctionType) -> Any:
    home = function.__globals__["__name__"]
    if getattr(sys.modules.get(home), "__dict__", None) is not function.__globals__:
        return None
    attributes = {name: getattr(function, name) for name in _ATTRIBUTES}
    blank = made("torch.closure", function.__code__, home)
    return then(blank, "torch.closure.state", attributes, function.__closure__ or ())


@rebuilder("torch.closure")
def _blank_closure(code: types.CodeType, home: str) -> types.FunctionType:
    cells = tuple(types.CellType() for _ in code.co_freevars)
    return types.FunctionType(code, vars(importlib.import_module(home)), closure=cells)


@rebuilder("torch.closure.state")
def _fill_closure(function: Any, attributes: dict[str, Any], cells: tuple[Any, ...]) -> None:
    for name, value in attributes.items():
        setattr(function, name, value)
    for own, cell in zip(function.__closure__ or (), cells, strict=True):
        if cell != types.CellType():
            own.cell_contents = cell.cell_contents
