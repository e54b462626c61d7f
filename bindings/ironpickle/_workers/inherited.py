"""The names in `__main__` that multiprocessing's other processes have too.

They go by name, as they do without us. A copy would not share the globals that a pool's initializer
sets, or the locks that a fork inherits.
"""

import ast
import functools
import multiprocessing
import multiprocessing.context
import sys
import types
from collections.abc import Iterator
from pathlib import Path

from ironpickle._base import stock

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_KINDS = type, types.FunctionType, type(functools.cache(len))

# The definitions that were there at the fork of every child that is still running.
_at_fork: dict[str, object] = {}


class InheritedNames:
    def __contains__(self, name: object) -> bool:
        main = sys.modules["__main__"]
        if not _all_are_forks():
            return name in _in_script(main)
        return isinstance(name, str) and _at_fork.get(name, self) is vars(main).get(name)


def note_earlier_forks() -> None:
    """What they have is not known, so the script's definitions go by name, as they did before."""
    if _all_are_forks():
        script = _in_script(sys.modules["__main__"])
        _at_fork.update({name: one for name, one in _definitions().items() if name in script})


def note_fork() -> None:
    now = _definitions()
    for one in now.values():
        if isinstance(one, type) and one.__module__ == "__main__":
            stock.id_of(one, is_ours=True)  # So that it is one class if it goes by value.
    if multiprocessing.active_children():
        now = {name: one for name, one in now.items() if _at_fork.get(name) is one}
    _at_fork.clear()
    _at_fork.update(now)


def _definitions() -> dict[str, object]:
    names = vars(sys.modules["__main__"]).copy()
    return {name: one for name, one in names.items() if issubclass(type(one), _KINDS)}


def _all_are_forks() -> bool:
    processes = multiprocessing.active_children()
    if multiprocessing.parent_process() is not None:
        processes.append(multiprocessing.current_process())
    usual = multiprocessing.get_start_method(allow_none=True) or "fork"
    methods = {getattr(one, "_start_method", None) or usual for one in processes}
    return methods == {"fork"} and multiprocessing.context.get_spawning_popen() is None


def _in_script(main: types.ModuleType) -> frozenset[str]:
    """A child that is not forked runs a script again."""
    name = getattr(getattr(main, "__spec__", None), "name", "")
    path = getattr(main, "__file__", None)
    if path is None or name.endswith("__main__") or hasattr(main, "get_ipython"):
        return frozenset()
    return _bound_on_import(path)


@functools.cache
def _bound_on_import(path: str) -> frozenset[str]:
    try:
        tree = ast.parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return frozenset()
    bindings = set(_bindings(tree, False))
    return frozenset(name for name, _ in bindings if (name, True) not in bindings)


def _bindings(node: ast.AST, guarded: bool) -> Iterator[tuple[str, bool]]:
    """Each global name, and whether only the main process binds it there."""
    if isinstance(node, _DEFINITIONS):
        yield node.name, guarded
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id, guarded
    else:
        guarded |= isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        for child in ast.iter_child_nodes(node):
            yield from _bindings(child, guarded)
