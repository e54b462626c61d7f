"""Loads the closures of torch's as earlier releases wrote them. `_definitions` writes them now."""

import importlib
import types
from typing import Any

from ironpickle._base.rebuilders import rebuilder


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
