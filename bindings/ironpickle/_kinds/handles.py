"""Files and modules, which stand for something outside the message."""

import io
import sys
import types
from typing import Any

from ironpickle._base import stock
from ironpickle._base.errors import SaveError
from ironpickle._carried import choices, references
from ironpickle._carried.extensions import is_compiled
from ironpickle._kinds.bridges import cffi_libraries
from ironpickle._kinds.bridges.cffi_declarations import is_compiled_by_cffi
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session


@reducer(io.TextIOWrapper)
def _reduce_text_file(file: io.TextIOWrapper, session: Session) -> Any:
    if file is not sys.stdout and file is not sys.stderr and not file.closed and file.writable():
        raise SaveError(
            "cannot save a file that is open for writing: the receiver's writes would be lost. "
            "Send its path, or leave it out in __getstate__."
        )
    return stock.reducers[io.TextIOWrapper](file)


def _is_only_imported(module: types.ModuleType, name: str) -> bool:
    """Whether it is known at once that nothing travels with it."""
    is_listed = sys.modules.get(name) is module and not stock.by_value_modules
    return is_listed and choices.is_settled(name) and not is_compiled_by_cffi(module)


@reducer(types.ModuleType, subclasses=True)
def _reduce_module(module: types.ModuleType, session: Session) -> Any:
    if _is_only_imported(module, name := getattr(module, "__name__", "")):
        session.manifest.add_import(name)
        return stock.import_of(name)
    if type(module) is not types.ModuleType and sys.modules.get(module.__name__) is not module:
        return NotImplemented
    is_copied = module.__name__ in sys.modules and not stock.goes_by_reference(module)
    reduced = (
        None
        if is_copied and not is_compiled(module)
        else references.by_name(module, session.manifest)
    )
    return cffi_libraries.with_externs(module, reduced or stock.reduce_module(module))
