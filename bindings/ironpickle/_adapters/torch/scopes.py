"""Lets `torch.compile` trace through functions that arrived by value.

It looks for the globals of an inlined function in the module that the function names. Those of a
function that has arrived are not there, and the receiver's `__main__` may have namesakes.
"""

from typing import Any

from ironpickle._base.import_hooks import ImportWatcher


def teach_compiler() -> None:
    """Now, or once it is imported, which takes seconds."""
    ImportWatcher(["torch._dynamo.symbolic_convert"], _teach)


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
