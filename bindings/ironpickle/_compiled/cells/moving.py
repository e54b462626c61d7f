"""Finds the notebook's variables that hold objects of replaced classes, and moves them."""

import sys
from typing import Any

from ironpickle import _native
from ironpickle._base.display import printable
from ironpickle._base.errors import Error
from ironpickle._compiled.cells.definitions import Cell
from ironpickle._compiled.cells.notebook import Notebook
from ironpickle._objects import plugin_source
from ironpickle._objects.classes import Namespace
from ironpickle._workers.outdated import SCALARS, Survey
from ironpickle._workers.reload import moved_by

# The notice must not keep a user waiting, so it looks at so many references in each variable.
_QUICK_LOOK = 50_000
_MOST_NAMES = 8


def notice(notebook: Notebook, shell: Any, new: Cell) -> str:
    """For a cell that has replaced something. Empty if all is up to date."""
    lines = []
    for cell in notebook.cells():
        # A cell's own constant or helper is no news when another cell reuses its name.
        behind = {
            user: earlier
            for user, replaced in notebook.behind_in(cell).items()
            if (earlier := {
                name
                for owner, name in replaced
                if name in new.defined and (owner is not cell or name in owner.types())
            })
        }  # fmt: skip
        if behind:
            names = sorted(set().union(*behind.values()))
            lines.append(
                f"{cell.label} still uses the earlier {_listed(names)}, in "
                f"{_listed(list(behind))}. Run {'that' if len(behind) == 1 else 'those'} again."
            )
    if names := _holders(notebook, _variables_of(shell), _QUICK_LOOK):
        hold, them = ("holds", "it") if len(names) == 1 else ("hold", "them")
        lines.append(
            f"{_listed(names)} {hold} earlier C++ code. %cpp_reload moves {them} to the new."
        )
    return "".join(f"{line}\n" for line in lines)


def replaces_received(notebook: Notebook, new: Cell) -> bool:
    """Whether a file or a message has brought a cell with one of its types."""
    names = {one.name for one in new.plugin.types}
    received = (one for one in _cell_builds() if not notebook.has_compiled(one))
    return any(one.name in names for plugin in received for one in plugin.types)


def move(notebook: Notebook, shell: Any, chosen: list[str]) -> str:
    """All in one step, so that what they share stays shared. If that fails, none has moved."""
    variables = _variables_of(shell)
    if unknown := [name for name in chosen if name not in variables]:
        raise Error(f"the notebook has no variable {_listed(unknown)}. Name some, or none for all.")
    names = _holders(notebook, {name: variables[name] for name in chosen or variables}, sys.maxsize)
    if not names:
        return "Nothing holds earlier C++ code."
    moved = moved_by(_reload_for(notebook), [variables[name] for name in names])
    shell.user_ns.update(zip(names, moved, strict=True))
    report = f"Moved {_listed(names)}."
    if chosen and (left := _holders(notebook, _variables_of(shell), _QUICK_LOOK)):
        report += f" Left with the earlier objects, and no longer tied to these: {_listed(left)}."
    return report


def _variables_of(shell: Any) -> dict[str, object]:
    """Without IPython's own, such as its history."""
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in shell.user_ns.items()
        if not name.startswith("__") and not (name in hidden and hidden[name] is value)
    }


def _holders(notebook: Notebook, variables: dict[str, object], limit: int) -> list[str]:
    native = _reload_for(notebook)
    try:
        return [
            name
            for name, value in variables.items()
            if type(value) not in SCALARS
            and not _is_defined_by_cell(name, value)
            and id(value) in Survey(value, native, limit).moving
        ]
    finally:
        native.close()


def _is_defined_by_cell(name: str, value: object) -> bool:
    """Such a class or function is replaced by running its cell."""
    module = sys.modules.get(value.__module__) if _is_definition(value) else None
    return isinstance(module, Namespace) and vars(module).get(name) is value


def _is_definition(value: object) -> bool:
    return issubclass(type(value), type) or type(value) is _native.Function


def _cell_builds() -> list[_native.Plugin]:
    """With those that have come in a file or a message."""
    modules = list(sys.modules.values())
    plugins = (one.__plugin__ for one in modules if type(one) is Namespace)
    return [one for one in plugins if one and plugin_source.is_cell(one)]


def _reload_for(notebook: Notebook) -> _native.Reload:
    cells = notebook.cells()
    stale = [
        cell.plugin
        for cell in cells
        for user, replaced in notebook.behind_in(cell).items()
        if user in cell.types() and any(name in owner.types() for owner, name in replaced)
    ]
    return _native.Reload([cell.plugin for cell in cells], _cell_builds(), stale)


def _listed(names: list[str]) -> str:
    shown = list(map(printable, names))
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
