"""Functions that go by value: which globals and modules go with them.

`functions.hpp` has the form of the reduction. `usual_reducers.cpp` answers for a function of the
user's that none of the rules here apply to.
"""

import types
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters, origins, stock, versions
from ironpickle._base.rebuilders import rebuilder
from ironpickle._base.stored_names import REBUILD
from ironpickle._carried import references
from ironpickle._definitions import annotations, evaluators, lazy_imports, libraries, submodules
from ironpickle._definitions.bytecode import may_read_scope
from ironpickle._kinds.bridges import cffi_libraries
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

# The globals that tell where the sender's files are.
_LOCATIONS = "__file__", "__path__"
_MOST_SCOPES = 1024

# By their `__name__`, the `__spec__` of globals that have turned out to be no library's.
_users_scopes: dict[str, object] = {}


def _reduce_function(function: types.FunctionType, session: Session) -> Any:
    if function is stock.subimport:
        return NotImplemented
    session.definitions.append(function)
    if function.__module__ == REBUILD or session.goes_by_reference(function):
        return references.by_name(function, session.manifest) or NotImplemented
    if versions.is_evaluator(function.__code__):
        return evaluators.reduce(function, session)
    return adapters.reduce_function(function, session) or _by_value(function, session)


def _by_value(function: types.FunctionType, session: Session) -> Any:
    slots, notes = annotations.slots_of(function, session), _native.notes_of(function.__code__)
    own, names, row, mentions = function.__globals__, notes.globals, notes.row, notes.mentions
    read = lazy_imports.read(own, names)
    imports = submodules.needed_by(function, read, mentions)
    scope: Any = _native.scope_for(session.stand_ins, own)
    imports += session.manifest.add_code(mentions.imports, scope.get("__package__"), mentions.words)
    if mentions.imports.statements:
        imported = mentions.imports.names_from(scope.get("__package__"))
        imports += cffi_libraries.modules_with_externs(imported)
    owner = libraries.owner_of(own)
    if owner and not libraries.reads_changed_setting(owner, function.__code__, read):
        session.manifest.carry(owner)
        if "module" not in row.facts and origins.is_standard(owner):
            row.add(module=owner, reads=[*read])
        scope, read = libraries.reference_to(owner, scope, read, session.manifest), {}
    elif may_read_scope(names, mentions.words):
        read |= {name: own[name] for name in _LOCATIONS if name in own}
    elif type(name := own.get("__name__")) is str and name.partition(".")[0] != "ironpickle":
        _note_scope(name, own.get("__spec__"))
    slots |= evaluators.slots_for(read, imports)
    return _native.reduce_function(session.stand_ins, function, scope, slots, None)


def _note_scope(name: str, spec: object) -> None:
    if name in _users_scopes and _users_scopes[name] is spec:
        return
    names = name, str(getattr(spec, "name", name))
    if not any(origins.is_installed(one) or adapters.is_framework(one) for one in names):
        if len(_users_scopes) >= _MOST_SCOPES:
            _users_scopes.clear()
        _users_scopes[name] = spec


reducer(types.FunctionType)(_native.reduce_usual_function)
reducer(types.CellType)(_native.reduce_cell)
rebuilder("function")(_native.make_function)
rebuilder("function.state")(_native.fill_function)
rebuilder("cell")(_native.make_cell)
_native.upcalls.reduce_function, _native.upcalls.users_scopes = _reduce_function, _users_scopes
