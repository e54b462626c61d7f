"""Lets `torch.compile` trace through functions that arrived by value.

It looks for the globals of an inlined function in the module that the function names. Those of a
function that has arrived are not there, and the receiver's `__main__` may have namesakes.
"""

import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Sequence
from typing import Any

_TRACER = "torch._dynamo.symbolic_convert"


def teach_compiler() -> None:
    """Now, or once it is imported, which takes seconds."""
    if _TRACER in sys.modules:
        _teach(importlib.import_module(_TRACER))
    else:
        sys.meta_path.insert(0, _Watcher())


class _Watcher(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == _TRACER else None
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        _teach(module)


class _Globals:
    """Stands for the module that a function's globals lack."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.__dict__ = scope


def _teach(tracer: Any) -> None:
    inliner = tracer.InliningInstructionTranslator
    stock = inliner.get_globals_source_and_value

    def get_globals_source_and_value(self: Any, name: str) -> Any:
        scope = self.f_globals
        if "__spec__" in scope or "__package__" not in scope:  # A module's, or none of ours.
            return stock(self, name)
        known = vars(self.output).setdefault("_ironpickle_scopes", {})
        holder = known.setdefault(id(scope), _Globals(scope))
        source = tracer.GlobalSource(self.output.install_global_by_id("___arrived", holder))
        return holder, tracer.VariableBuilder(self, source)(holder), tracer.AttrSource(source, name)

    inliner.get_globals_source_and_value = get_globals_source_and_value
