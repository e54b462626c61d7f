"""Lets `torch.compile` work on functions that arrived by value. It assumes two things of them.

It looks for the globals of an inlined function in the module that the function names. Those of a
function that has arrived are not there, and the receiver's `__main__` may have namesakes.

It also keeps what it has compiled with the code object, though that is right for one set of globals
only. To save time, two loads of a function share their code object, and each has its own globals.
So that sharing ends when the first function that has arrived is compiled.
"""

import contextlib
import gc
import sys
import weakref
from types import CodeType, FunctionType
from typing import Any

from ironpickle._base import internals, shared_code
from ironpickle._base.import_hooks import ImportWatcher


def teach_compiler() -> None:
    """Now, or once it is imported, which takes seconds."""
    ImportWatcher(["torch._dynamo.symbolic_convert"], _teach)


class _Globals:
    """Stands for the module that a function's globals lack."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.__dict__ = scope


def _teach(tracer: Any) -> None:
    """A version that is made otherwise stays as it is, since its import must not fail."""
    for lesson in _teach_globals, _teach_copies:
        with contextlib.suppress(*internals.SYMPTOMS):
            lesson(tracer)


def _teach_globals(tracer: Any) -> None:
    inliner = tracer.InliningInstructionTranslator
    stock = inliner.get_globals_source_and_value
    builder = sys.modules["torch._dynamo.variables.builder"].VariableBuilder
    global_source, attribute_source = tracer.GlobalSource, tracer.AttrSource

    def get_globals_source_and_value(self: Any, name: str) -> Any:
        scope = self.f_globals
        if "__spec__" in scope or "__package__" not in scope:  # A module's, or none of ours.
            return stock(self, name)
        known = vars(self.output).setdefault("_ironpickle_scopes", {})
        holder = known.setdefault(id(scope), _Globals(scope))
        source = global_source(self.output.install_global_by_id("___arrived", holder))
        return holder, builder(self, source)(holder), attribute_source(source, name)

    inliner.get_globals_source_and_value = get_globals_source_and_value


def _teach_copies(tracer: Any) -> None:
    compiler = tracer.InstructionTranslator
    stock_run = compiler.run
    shares_code = True

    def run(self: Any) -> Any:
        nonlocal shares_code
        if shares_code and _may_have_arrived(self.f_code, self.f_globals):
            shares_code = False
            _stop_sharing_code(self.f_globals)
        return stock_run(self)

    compiler.run = run


def _may_have_arrived(code: CodeType, scope: dict[str, Any]) -> bool:
    """It has no file and no module. Nor has what `exec` makes, to which a copy does no harm."""
    return code.co_filename.startswith("<") and "__spec__" not in scope


def _stop_sharing_code(compiling: dict[str, Any]) -> None:
    """The functions with these globals keep their code. All others get copies, now and later."""
    shared_code.stop(_copy_of)
    for one in gc.get_objects():
        if type(one) is FunctionType and one.__globals__ is not compiling:
            give_own_code(one)


def give_own_code(function: object) -> None:
    if type(function) is FunctionType and _may_have_arrived(
        function.__code__, function.__globals__
    ):
        function.__code__ = _copy_of(function.__code__)


def _copy_of(code: CodeType) -> CodeType:
    constants = (_copy_of(one) if isinstance(one, CodeType) else one for one in code.co_consts)
    copy = code.replace(co_consts=tuple(constants))
    weakref.finalize(copy, id, code)  # Its source is kept for as long as the original lives.
    return copy
