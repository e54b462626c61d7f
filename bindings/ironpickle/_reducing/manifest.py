"""The code that one message carries: plugins, the parcels of `_carried/`, and Python definitions.

Reducers add to it. The writer reads it to decide on a container and to write the prelude, a file
lists it for those who must decide on trust, and an `Encoder` leaves out what it has sent before.
"""

import functools
import operator
import sys
import types
from collections.abc import Collection, Container, Iterable, Set
from typing import Any, Literal, NamedTuple

from ironpickle import _native
from ironpickle._base import adapters, rebuilders
from ironpickle._base.envelope import Call
from ironpickle._base.errors import OptionalStep
from ironpickle._base.rebuilders import made, make
from ironpickle._carried import choices, extensions, finder, libraries, operators
from ironpickle._carried.extensions import Extension
from ironpickle._carried.imports import Imports, prefixes_of
from ironpickle._carried.libraries import Library
from ironpickle._carried.sources import Source

Parcel = Source | Extension | Library

# Every pickle calls into these, so naming them would tell a reader nothing.
_MACHINERY = {"_operator", "builtins", "cloudpickle", "copyreg", "ironpickle"}


class Entry(NamedTuple):
    kind: Literal["python", "source", "extension", "library", "plugin"]
    name: str
    digest: str = ""


class Manifest:
    has_bytecode = False
    # Whether the pickle needs the unpickler of `_messages/late_keys.py`.
    has_late_keys = False
    # Classes that go by value may depend on each other, so one `Loading` must see them all.
    class_count = 0
    # What the receiver has already, whose bytes stay behind.
    _delivered: Set[Entry] = frozenset()

    def __init__(self, native: _native.Dump) -> None:
        self._native = native  # It lists the plugins, as it writes their types.
        # The classes and functions that the pickle holds or imports.
        self.definitions: list[Any] = []
        # The modules that the pickle imports, and those that its functions may.
        self._imported: set[str] = set()
        self._importable: set[str] = set()
        # Each parcel, with the modules that it needs if it is the module of its name, or else None.
        self._parcels: dict[Parcel, list[str] | None] = {}

    @functools.cached_property
    def _search(self) -> choices.Search:
        return choices.Search()

    @functools.cached_property
    def _operators(self) -> "_Operators":
        return _Operators(operators.by_word(self._search))

    def needs_container(self) -> bool:
        has_prelude = self.has_late_keys or bool(self._parcels)
        has_code = self.has_bytecode or self.class_count > 1
        return has_code or has_prelude or not self._native.is_empty()

    # What it lists.

    def entries(self) -> list[Entry]:
        names = dict.fromkeys(filter(None, map(_name_of, self.definitions)))
        return [*(Entry("python", name) for name in names), *self.carried()]

    def carried(self) -> list[Entry]:
        return [*map(_entry_of, self.parcels()), *map(_entry_of_plugin, self._native.plugins())]

    def parcels(self) -> list[Parcel]:
        """A package comes before the modules in it."""
        self._homes()
        inside = {one.library for one in self._parcels if isinstance(one, Extension)}
        return sorted((one for one in self._parcels if one not in inside), key=_name_and_digest)

    def offered(self) -> list[Parcel]:
        """Those that become the receiver's modules of their names."""
        return [one for one in self.parcels() if self._parcels[one] is not None]

    def required_imports(self) -> Set[str]:
        """The modules that the load itself must import, apart from those that travel."""
        self._homes()
        if not self._parcels:
            return self._imported
        parcels = self.parcels()
        modules = {one.name: one for one in parcels if not isinstance(one, Library)}
        pending = [*self._imported]
        for one in parcels:
            if self._parcels[one] is None:  # The pickle opens it.
                pending += _needs_to_open(one)
        found: set[str] = set()
        for name in pending:
            carried = [modules[one] for one in prefixes_of(name) if one in modules]
            for module in carried if name not in found else ():
                if isinstance(module, Source):
                    pending += prefixes_of(name)[:-1]
                    for target, names in module.certain_imports_of(name):
                        is_carried = any(one in modules for one in prefixes_of(target))
                        inner = [f"{target}.{one}" for one in names]
                        pending += [
                            target,
                            *(it for it in inner if is_carried or it in sys.modules),
                        ]
                else:
                    pending += _needs_to_open(module)
            found.add(name)
        return {name for name in pending if not _is_among(name, modules)}

    def optional_imports(self) -> set[str]:
        """Those that only a function, an `if` or a `try` imports. It reads every carried source."""
        names, parcels = set(self._importable), self.parcels()
        for one in parcels:
            if isinstance(one, Source):
                names.update(_names_in(one.imports.statements))
            else:
                names.update(_needs_to_open(one))
        modules = {one.name for one in parcels if not isinstance(one, Library)}
        return {one for one in names - self.required_imports() if not _is_among(one, modules)}

    # What it writes.

    def leave_out(self, delivered: Set[Entry]) -> None:
        self._delivered = delivered
        plugins = self._native.plugins()
        self._native.leave_out([one for one in plugins if _entry_of_plugin(one) in delivered])

    def prelude(self, is_sent: bool) -> list[Call]:
        """The calls that must come before the native graph loads."""
        homes, calls = self._homes(), list[Call]()
        for parcel in self.parcels() if self._parcels else ():
            calls += parcel.calls() if _entry_of(parcel) not in self._delivered else ()
            if (needs := self._parcels[parcel]) is not None:
                if is_sent:
                    finder.note_sent(parcel.name, parcel.digest)
                more = [needs, parcel.versions] if isinstance(parcel, Source) else []
                calls.append(Call(make, f"{parcel.kind}.offer", parcel.name, parcel.digest, *more))
        if self._parcels:
            calls += self._operators.calls
        calls += homes
        return [*calls, Call(rebuilders.make, "late_keys")] if self.has_late_keys else calls

    # What reducers add.

    def refer_to(self, obj: Any) -> Any:
        """For a module, a class or a function that goes by its name. If its module travels, this
        returns the reduction to use. Otherwise None."""
        is_module = issubclass(type(obj), types.ModuleType)
        home = obj.__name__ if is_module else getattr(obj, "__module__", None)
        if type(home) is not str:
            return None
        if choices.is_settled(home):
            self._imported.add(home)
            return None
        path = "" if is_module else _path_of(obj)
        is_listed = _is_at(sys.modules.get(home), path, obj)
        if not (is_listed and home.partition(".")[0] in sys.modules) and (
            reduced := self.refer_to_unlisted(obj)
        ):
            return reduced
        if not is_listed:
            return None
        self._imported.add(home)
        return self.after_operators((finder.find, (home, path))) if self.carry(home) else None

    def refer_to_unlisted(self, obj: Any) -> Any:
        """For a compiled module that `sys.modules` lacks, or for a part of one. Otherwise None."""
        is_module = issubclass(type(obj), types.ModuleType)
        home = obj.__name__ if is_module else obj.__module__
        if is_module and extensions.is_compiled(obj):
            return None if sys.modules.get(home) is obj else self._reduce_unlisted(obj)
        for name in prefixes_of(home) if type(home) is str and home != "__main__" else ():
            if name in sys.modules and not extensions.is_compiled(sys.modules[name]):
                continue
            path = f"{home[len(name) :]}.{'' if is_module else _path_of(obj)}".strip(".")
            for module in extensions.modules_named(name):
                if path and _is_at(module, path, obj):
                    return operator.attrgetter(path), (module,)
        return None

    def _reduce_unlisted(self, module: types.ModuleType) -> Any:
        if not libraries.is_users_path(str(module.__file__)):
            return None
        extension = extensions.of_module(module)
        self._add(extension, is_offered=False)
        reduced = made("extension.module", extension.name, extension.digest)
        # Paddle puts Python functions for its operators in a module that it has built.
        added = {k: one for k, one in vars(module).items() if type(one) is types.FunctionType}
        reduced = self.after_operators(reduced)
        return rebuilders.then(reduced, "attributes", added) if added else reduced

    def library_at(self, path: str) -> object:
        """For a loaded library, by the name or path that opened it. The result loads as a text for
        `dlopen`. The user's own library travels, and any other is the receiver's."""
        found = libraries.refer_to(path)
        if isinstance(found, Call):
            return found
        self._add(found, is_offered=False)
        return Call(make, "library.open", found.digest)

    def add_import(self, name: str, is_required: bool = True) -> None:
        """For a module that a rebuilder imports by its name, or that pickle does."""
        (self._imported if is_required else self._importable).add(name)

    def carry(self, name: str) -> list[str]:
        """Adds what the receiver needs to import that name, and returns the names of that."""
        if type(name) is not str or choices.is_settled(name):
            return []
        modules = self._search.modules_for(name)
        for module in modules:
            self._add(module, is_offered=True)
        return [module.name for module in modules]

    def carry_chosen(self) -> None:
        """For code that is not looked into."""
        if choices.chosen:
            self._carry_all(choices.all_chosen())

    def add_code(self, imports: Imports, package: object, words: Collection[str]) -> list[object]:
        """For a function that goes by value. Returns values that must load along with it."""
        for statement in imports.statements:
            if target := statement.target(package if type(package) is str else None):
                self._importable.update(names := [*_names_in([(target, statement.names)])])
                self._carry_all(names)
        if choices.chosen or finder.finder.offers:
            self._carry_all(_mentioned_in(imports))
        return self.operators_among(words)

    def operators_among(self, words: Container[str]) -> list[object]:
        """Adds the libraries that these words lead to. What it returns must be pickled."""
        if not operators.may_exist():
            return []
        self.add_operators(words)
        additions, self._operators.additions = self._operators.additions, []
        return additions

    def after_operators(self, reduced: Any, words: Container[str] = ()) -> Any:
        """The same, for a reduction that is only a call."""
        if additions := self.operators_among(words):
            return operator.getitem, ([*additions, Call(reduced[0], *reduced[1])], -1)
        return reduced

    def add_operators(self, words: Container[str]) -> None:
        if not operators.may_exist():
            return
        state = self._operators
        for framework, word in [key for key in state.unused if key[1] in words]:
            if (parcels := state.unused.pop((framework, word), None)) is None:
                continue
            state.calls.append(
                Call(make, "operators", framework, word, *(p.digest for p in parcels))
            )
            state.additions += adapters.load(framework).operators.additions_to(word)
            for parcel in parcels:
                self._add(parcel, is_offered=isinstance(parcel, Extension))

    def _carry_all(self, names: Iterable[str]) -> list[str]:
        return sorted({found for name in names for found in self.carry(name)})

    def _add(self, parcel: Parcel, is_offered: bool) -> None:
        is_new, needs = parcel not in self._parcels, self._parcels.get(parcel)
        self._parcels[parcel] = [] if is_offered and needs is None else needs
        if not is_new or isinstance(parcel, Library):
            return
        if isinstance(parcel, Extension):
            self._carry_all(parcel.needs)
            words: Container[str] = {one.partition("::")[0] for one in parcel.library.operators}
        else:
            self._parcels[parcel] = self._carry_all(_needs_of(parcel))
            words = parcel.words if operators.may_exist() and self._operators.unused else ()
        self.add_operators(words)

    def _homes(self) -> list[Call]:
        """The imports of the pybind11 modules that declare the graph's types."""
        if not (classes := self._native.bound_classes()):
            return []
        calls = {}
        for cls in classes:
            if (home := cls.__module__) not in calls:
                unlisted = self.refer_to_unlisted(cls) if home not in sys.modules else None
                if unlisted:
                    extension = extensions.of_module(unlisted[1][0])
                    self._add(extension, is_offered=False)
                    calls[home] = Call(make, "extension.module", extension.name, extension.digest)
                else:
                    self._imported.add(home)
                    self.carry(home)
                    calls[home] = Call(finder.find, home)
        return list(calls.values())


class _Operators:
    def __init__(self, unused: dict[tuple[str, str], list[Library | Extension]]) -> None:
        self.unused = unused
        self.calls: list[Call] = []
        # What the next reducer that asks must put in the pickle.
        self.additions: list[object] = []


def _needs_of(source: Source) -> Iterable[str]:
    """One that has arrived needs what it came with, which spares a worker the parsing."""
    if source.has_arrived:
        return source.needs
    imports = source.imports
    return [*source.compiled, *_names_in(imports.statements), *_mentioned_in(imports)]


def _names_in(statements: Iterable[tuple[str, tuple[str, ...]]]) -> Iterable[str]:
    """What `from module import name` takes may be a module."""
    for module, names in statements:
        yield module
        yield from (f"{module}.{name}" for name in names if name != "*")


def _mentioned_in(imports: Imports) -> list[str]:
    named = [one for one in imports.texts if choices.is_chosen(one, not imports.computes_names)]
    return [*named, *choices.all_chosen()] if imports.computes_names else named


def _needs_to_open(parcel: Parcel) -> list[str]:
    if isinstance(parcel, Extension):
        return [*parcel.needs, *_needs_to_open(parcel.library)]
    return [one.package for one in getattr(parcel, "borrowed", ()) if one.package]


def _is_among(name: str, modules: Container[str]) -> bool:
    return any(one in modules for one in prefixes_of(name))


def _path_of(definition: Any) -> str:
    """A pybind11 function's qualified name is that of a hidden record."""
    is_builtin = isinstance(definition, types.BuiltinFunctionType)
    return str(getattr(definition, "__name__" if is_builtin else "__qualname__", "?"))


def _is_at(module: object, path: str, obj: object) -> bool:
    with OptionalStep():
        return (operator.attrgetter(path)(module) if path else module) is obj
    return False


def _name_and_digest(parcel: Parcel) -> tuple[str, str]:
    return parcel.name, parcel.digest


def _entry_of(parcel: Parcel) -> Entry:
    return Entry(parcel.kind, parcel.name, parcel.digest)


def _entry_of_plugin(plugin: _native.Plugin) -> Entry:
    return Entry("plugin", plugin.name, plugin.digest)


def _name_of(definition: Any) -> str | None:
    """None for a method or an inner function, which its class or outer function stands for."""
    module = str(definition.__module__)
    if module.partition(".")[0] in _MACHINERY or module.startswith("ironpickle_plugin_"):
        return None
    is_inner = not isinstance(definition, type) and "." in definition.__qualname__
    return None if is_inner else f"{module}.{definition.__qualname__}"
