"""Functions that go by value.

As in cloudpickle, whose rebuilders do the work, a function is first made with empty globals and
empty cells. It is filled afterwards, since what it reads may refer back to it.
"""

import types
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters, origins, versions
from ironpickle._base.stored_names import REBUILD
from ironpickle._carried import references
from ironpickle._definitions import annotations, evaluators, lazy_imports, libraries, submodules
from ironpickle._definitions.bytecode import SCOPE_ATTRIBUTES, SCOPE_BUILTINS
from ironpickle._kinds.bridges import cffi_libraries
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

# The globals that tell where the sender's files are.
_LOCATIONS = "__file__", "__path__"


@reducer(types.FunctionType)
def _reduce_function(function: types.FunctionType, session: Session) -> Any:
    session.manifest.definitions.append(function)
    if function.__module__ == REBUILD or session.goes_by_reference(function):
        return references.by_name(function, session.manifest) or NotImplemented
    if versions.is_evaluator(function.__code__):
        return evaluators.reduce(function, session)
    return adapters.reduce_function(function, session) or _by_value(function, session)


def _by_value(function: types.FunctionType, session: Session) -> Any:
    functions, more = session.functions, annotations.slots_of(function, session)
    _, names, _, row, mentions = _native.notes_of(function.__code__)
    own = function.__globals__
    read = lazy_imports.read(own, names)
    imports = submodules.needed_by(function, read, mentions)
    scope = functions.scope_for(own)
    imports += session.manifest.add_code(mentions.imports, scope.get("__package__"), mentions.words)
    if mentions.imports.statements:
        imported = mentions.imports.names_from(scope.get("__package__"))
        imports += cffi_libraries.modules_with_externs(imported)
    owner = libraries.owner_of(own)
    if owner and not libraries.reads_changed_setting(owner, function.__code__, read):
        session.manifest.carry(owner)
        if "module" not in row.facts and origins.is_standard(owner):
            row.add(module=owner, reads=[*read])
        library = libraries.reference_to(owner, scope, read, session.manifest)
        return annotations.for_any_python(functions.reduce(function, library, {}, imports, more))
    if not (SCOPE_BUILTINS.isdisjoint(names) and SCOPE_ATTRIBUTES.isdisjoint(mentions.words)):
        read |= {name: own[name] for name in _LOCATIONS if name in own}
    return annotations.for_any_python(functions.reduce(function, scope, read, imports, more))
