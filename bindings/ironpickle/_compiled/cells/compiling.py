"""Turns a cell into a request to the compiler, in a notebook or on a receiver."""

import functools
import re
from collections.abc import Callable
from typing import TypeVar

from ironpickle._compiled import stored_source
from ironpickle._compiled.cells import copies, headers, variables
from ironpickle._compiled.cells.definitions import Cell, Excerpt
from ironpickle._compiled.requests import CompileError, Request
from ironpickle._compiled.texts import Edit, Text

T = TypeVar("T")

_CANNOT_SHARE = re.compile(r"abi.tag|inline|visibility|linkage|follows non-static")


def edits_for(cell: Cell) -> list[Edit]:
    """Those that share its variables."""
    # Another source file or an object may refer to a global by its plain name.
    is_alone = not any(re.search(r"\.(cpp|cc|cxx|c|o|a)$", flag) for flag in cell.flags)
    edits = variables.edits_for(cell.source, cell.declarations, tagged=is_alone)
    if any(variables.has_static_in_template(it.declarations) for it in (cell, *cell.needs())):
        edits += variables.edits_for_classes(cell.source, cell.declarations)
    return edits


def compile_cell(cell: Cell, name: str, excerpts: list[Excerpt], make: Callable[[Request], T]) -> T:
    """It drops the cell's edits if the compiler objects to them."""
    try:
        return make(_request_for(cell, name, excerpts))
    except CompileError as error:
        errors = "".join(re.findall(r"error: .*", str(error)))
        if not (cell.edits and _CANNOT_SHARE.search(errors)):
            raise
        cell.edits = []
        return make(_request_for(cell, name, excerpts))


def _request_for(cell: Cell, name: str, excerpts: list[Excerpt]) -> Request:
    linked = {one.cell: headers.linked_for(one) for one in excerpts}
    latest_first = sorted(linked, key=lambda one: -one.turn)
    recipe = {
        "imports": [stored_source.public_source(line) for line in cell.imports],
        "uses": {name: one.build.digest for name, one in cell.uses.items()},
        "links": [one.build.digest for one in latest_first],
    }
    return Request(
        Text(cell.source, "cell", f"the cell {name}"),
        name,
        cell.flags,
        cell.share,
        cell.variants,
        cell.edits,
        headers.header_for(cell, list(linked.values())),
        [linked[one] for one in latest_first],
        {"cell": recipe},
        functools.partial(copies.bind, cell) if linked else None,
    )
