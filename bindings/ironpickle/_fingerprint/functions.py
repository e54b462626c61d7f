"""Functions and modules, with all that their code can reach by name."""

import builtins
import contextlib
import importlib
import sys
import types
from collections.abc import Iterator
from typing import Any

from ironpickle._base import adapters, stock
from ironpickle._base.errors import SaveError
from ironpickle._carried import extensions
from ironpickle._carried.imports import Imports, Statement, prefixes_of
from ironpickle._definitions import annotations, lazy_imports, libraries
from ironpickle._definitions.bytecode import SCOPE_BUILTINS
from ironpickle._fingerprint import bytecode, compiled
from ironpickle._fingerprint.modules import MAIN
from ironpickle._fingerprint.outline import Outline, value
from ironpickle._fingerprint.passes import Pass
from ironpickle._kinds.bridges import cffi_libraries
from ironpickle._objects.classes import Namespace
from ironpickle._reducing.session import home_of

# A module's attributes that say where it is, or that the interpreter keeps there.
_OF_THE_IMPORT = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__name__", "__package__"),
    *("__path__", "__spec__", "__warningregistry__"),
    *("__annotate__", "__annotations__", "__conditional_annotations__"),
}
# The variables and attributes of `singledispatch`'s functions that calls fill in.
_CACHES = {("functools", name) for name in ("dispatch_cache", "cache_token", "_clear_cache")}
_SETTINGS = bool, int, float, complex, str, bytes, tuple, list, dict, set, frozenset
_IMPORTERS = importlib.import_module, __import__
_RUNNERS = {("pkgutil", "resolve_name"), ("runpy", "run_module"), ("runpy", "run_path")}
_SCOPE_OPENERS = tuple(getattr(builtins, name) for name in SCOPE_BUILTINS)
_ABSENT = value(b"absent")


def module_of(definition: Any) -> object:
    """A child of multiprocessing has another name for the script."""
    home = definition.__module__
    return MAIN[0] if home in MAIN else home


def by_name(definition: Any, session: Pass) -> Outline:
    home = definition.__module__
    return value(b"name", home, definition.__qualname__, session.modules.library_of(home))


def outline_of_function(function: types.FunctionType, session: Pass) -> Outline:
    code, scope = function.__code__, function.__globals__
    author = scope.get("__name__")
    library = session.modules.library_of(author)
    # A decorator may give a library's name to the user's code, and a library may generate its own.
    is_generated = getattr(sys.modules.get(str(author)), "__dict__", None) is not scope
    is_librarys = (library or is_generated) and session.is_imported(function.__module__)
    if is_librarys and stock.is_named(function):
        return by_name(function, session)
    if reduced := adapters.reduce_function(function, session):
        return Outline(b"wrapper", reduced)

    if library and not is_generated:
        read = lazy_imports.read(scope, bytecode.reading_of(code).names)
        is_changed = libraries.reads_changed_setting(str(author), code, read)
        reached: list[object] = [library, author, _settings_among(read) if is_changed else ()]
    else:
        reached = [session.modules.data_of(author), *_reached_by(function, session)]
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    more = annotations.slots_of(function, session)
    parts = [
        *(code, module_of(function), function.__name__, function.__qualname__, function.__doc__),
        *(function.__defaults__, pairs_of(function.__kwdefaults__)),
        tuple(pair for pair in pairs_of(vars(function)) if (author, pair[0]) not in _CACHES),
        tuple(cell for name, cell in cells if (author, name) not in _CACHES),
        more.get("__type_params__"),
        more.get("__annotate__") or pairs_of(more.get("__annotations__")),
    ]
    return Outline(b"function", parts + reached)


def pairs_of(table: Any) -> tuple[Any, ...]:
    """For a dict that Python makes on first use, and may share between definitions."""
    return tuple(table.items()) if table else ()


def _settings_among(variables: dict[str, Any]) -> tuple[object, ...]:
    return tuple(pair for pair in variables.items() if type(pair[1]) in _SETTINGS)


def _reached_by(function: Any, session: Pass) -> Iterator[object]:
    scope, reading = function.__globals__, bytecode.reading_of(function.__code__)
    mentions = reading.mentions
    # The body of a class may read a global that it also sets.
    more = sorted(name for name in reading.uses.keys() - {*reading.names} if name[:2] != "__")
    read = {name: _variable(function, name, session) for name in (*reading.names, *more)}
    if reading.imported is None or any(_hides_import(*one, reading) for one in read.items()):
        raise _refusal(
            "it computes the name of a module, so nothing tells what code it will run. Use an "
            "import statement, or pass the module in."
        )
    if "__subclasses__" in mentions.words:
        raise _refusal(
            "it asks a class for its subclasses, so it may use any. Keep those in a list, as "
            "__init_subclass__ can."
        )
    statements = Imports((*mentions.imports.statements, *reading.imported))
    edits_path = any(use[:1] == ("path",) for use in reading.uses.get("sys", ())) or (
        Statement("sys") in statements.statements and "path" in mentions.words
    )
    for statement in statements.statements:
        if target := statement.target(scope.get("__package__")):
            yield _imported(target, statement.names, edits_path, session)
    session.manifest.add_operators(mentions.words)

    if _opens_globals(reading, read):
        if scope.get("__name__") in MAIN:
            raise _refusal(
                "it looks its globals up as it runs, as with eval or a magic, so it may read "
                "any. Put those that it needs in a dict."
            )
        yield _variables_in(scope, session)
    for name, found in read.items():
        yield _taken_from(found, reading.uses.get(name, {()}), session)


def _variable(function: Any, name: str, session: Pass) -> object:
    """A global, or what the user has added to the built-ins. A notebook replaces some of those."""
    if name not in function.__globals__:
        found = function.__builtins__.get(name, _ABSENT)
        is_librarys = callable(found) and session.is_imported(home_of(found))
        return _ABSENT if is_librarys else found
    found = _resolved(function.__globals__[name])
    return MAIN[0] if name == "__name__" and found in MAIN else found


def _opens_globals(reading: bytecode.Reading, read: dict[str, object]) -> bool:
    return (
        reading.opens_globals
        or any(read.get(name) is _ABSENT for name in SCOPE_BUILTINS)
        or any(found is one for found in read.values() for one in _SCOPE_OPENERS)
        or any(SCOPE_BUILTINS.intersection(use) for use in reading.uses.get("builtins", ()))
    )


def _hides_import(name: str, found: object, reading: bytecode.Reading) -> bool:
    """Whether the global imports, in a way that the bytecode's reader does not follow."""
    taken = {use[0] for use in reading.uses.get(name, ()) if use}
    if found is sys:
        return name != "sys" and "modules" in taken
    if type(found) is types.ModuleType:
        return any((found.__name__, one) in _RUNNERS for one in taken)
    if type(found) is types.FunctionType and (found.__module__, found.__name__) in _RUNNERS:
        return True
    return any(found is one and name != one.__name__ for one in _IMPORTERS)


def _refusal(cause: str) -> SaveError:
    return SaveError(f"cannot fingerprint a function: {cause}")


def _resolved(obj: Any) -> Any:
    """Whether a lazy import has happened must make no difference."""
    if lazy_imports.is_pending(obj):
        with contextlib.suppress(ImportError):
            return obj.resolve()
    return obj


def _imported(target: str, names: tuple[str, ...], edits_path: bool, session: Pass) -> object:
    modules = session.modules
    if library := modules.library_of(target):
        return target, library
    if (module := modules.imported(target)) is None:
        if edits_path:
            raise _refusal(
                f"it uses sys.path, and imports {target!r}, which is not on that yet. Import the "
                "module first."
            )
        return _ABSENT
    if not names:  # The statement may bind any of the packages around it.
        return tuple(sys.modules.get(name) for name in prefixes_of(target))
    found: list[object] = []
    for name in names:
        inner = f"{target}.{name}"
        if library := modules.library_of(inner):  # In a namespace package.
            found.append(library)
            continue
        if name not in vars(module) and "__path__" in vars(module):
            modules.imported(inner)
        found.append(_taken_from(module, {(name,)}, session))
    return tuple(found)


def _taken_from(obj: Any, uses: set[tuple[str, ...]], session: Pass) -> object:
    """Of a module of the user's, only the attributes that the code takes, if it does no more."""
    if type(obj) is not types.ModuleType or () in uses or extensions.is_compiled(obj):
        return obj
    names, own = sorted({use[0] for use in uses}), vars(obj)
    if session.is_imported(obj.__name__) or not all(name in own for name in names):
        return obj
    parts = [
        _taken_from(_resolved(own[name]), {use[1:] for use in uses if use[0] == name}, session)
        for name in names
    ]
    return Outline(b"attributes", (*names, *parts), False, subject=obj)


def outline_of_module(module: types.ModuleType, session: Pass) -> Outline:
    if isinstance(module, Namespace):
        return value(b"plugin", module.__plugin__ and compiled.of_plugin(module.__plugin__))
    own = vars(module)
    name = own.get("__name__")
    is_listed = sys.modules.get(str(name)) is module
    if (is_listed or extensions.is_compiled(module)) and (lib := session.modules.library_of(name)):
        return value(b"library's module", name, lib)
    if extensions.is_compiled(module):
        return _outline_of_extension(module, session)
    # A compiled module may make submodules, whose functions only its own code tells about.
    around = sys.modules.get(str(name).rpartition(".")[0])
    if extensions.is_compiled(around):
        return value(b"submodule", name, around)
    parts = MAIN[0] if name in MAIN else name, type(module), session.modules.data_of(name)
    return Outline(b"module", (*parts, _variables_in(own, session)))


class _Scopes(dict[int, tuple[object, ...]]):
    """The variables of each scope that a pass has read, by its id."""


def _variables_in(scope: dict[str, Any], session: Pass) -> tuple[object, ...]:
    """In the order of their names, since a package gains its modules as they are imported."""
    known = session.kept(_Scopes)
    if id(scope) not in known:
        own = scope.copy()
        names = sorted(own.keys() - _OF_THE_IMPORT)
        known[id(scope)] = tuple((name, _resolved(own[name])) for name in names)
    return known[id(scope)]


def _outline_of_extension(module: types.ModuleType, session: Pass) -> Outline:
    """With the Python objects that its code may read: Cython's globals, and cffi's callbacks."""
    extension = extensions.of_module(module)
    public = {name: one for name, one in sorted(vars(module).items()) if name[:2] != "__"}
    functions = [
        (name, one)
        for name, one in public.items()
        if type(one) is types.FunctionType or type(one).__name__ == "ndarray"
    ]
    return Outline(
        b"extension",
        [
            compiled.of_library(extension.library, session.modules),
            *(sys.modules.get(name) for name in extension.needs),
            *(_settings_among(public), tuple(functions)),
            cffi_libraries.with_externs(module, (str, ())),
        ],
    )
