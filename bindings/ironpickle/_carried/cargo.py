"""The parcels that one message needs, and the modules that it leaves the receiver to import.

A name that the message imports brings its parcel, if it has one, and that brings the parcels of
what it imports in turn.
"""

import functools
import operator
import sys
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Set
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import make
from ironpickle._carried import choices, finder, libraries, operators
from ironpickle._carried.extensions import Extension
from ironpickle._carried.imports import Imports, is_among, prefixes_of
from ironpickle._carried.libraries import Library
from ironpickle._carried.sources import Source

Parcel = Source | Extension | Library


class Cargo:
    def __init__(self) -> None:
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

    # What reducers add.

    def library_at(self, path: str) -> object:
        """For a loaded library, by the name or path that opened it. The result loads as a text for
        `dlopen`. The user's own library travels, and any other is the receiver's."""
        found = libraries.refer_to(path)
        if isinstance(found, Call):
            return found
        self.add(found, is_offered=False)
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
            self.add(module, is_offered=True)
        return [module.name for module in modules]

    def carry_chosen(self) -> None:
        """For code that is not looked into."""
        if choices.chosen:
            self._carry_all(choices.all_chosen())

    def add_code(self, imports: Imports, package: object, words: Collection[str]) -> list[object]:
        """For a function that goes by value. Returns values that must load along with it."""
        if imports.statements:
            self._importable.update(names := [*imports.names_from(package)])
            self._carry_all(names)
        if choices.chosen or finder.finder.offers:
            self._carry_all(_mentioned_in(imports))
        in_python = operators.defined_in_python(words) if "ops" in words else []
        return self.operators_among(words) + in_python

    def operators_among(self, words: Container[str]) -> list[object]:
        """Adds the libraries that these words lead to. What it returns must be pickled."""
        if not operators.may_exist():
            return []
        self.add_operators(words)
        additions, self._operators.additions = self._operators.additions, []
        return additions

    def after_operators(self, reduced: Any, words: Container[str] = ()) -> Any:
        """The same, for a reduction that is only a call."""
        if additions := self.operators_among(words) + operators.defined_in_python(words):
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
                self.add(parcel, is_offered=isinstance(parcel, Extension))

    def _carry_all(self, names: Iterable[str]) -> list[str]:
        return sorted({found for name in names for found in self.carry(name)})

    def add(self, parcel: Parcel, is_offered: bool) -> None:
        is_new, needs = parcel not in self._parcels, self._parcels.get(parcel)
        self._parcels[parcel] = [] if is_offered and needs is None else needs
        if not is_new or isinstance(parcel, Library):
            return
        if isinstance(parcel, Extension):
            self._carry_all(parcel.needs)
            words: Container[str] = parcel.library.words
        else:
            self._parcels[parcel] = self._carry_all(_needs_of(parcel))
            words = parcel.words if operators.may_exist() and self._operators.unused else ()
        self.add_operators(words)

    # What it has.

    def parcels(self) -> list[Parcel]:
        """A package comes before the modules in it."""
        inside = {one.library for one in self._parcels if isinstance(one, Extension)}
        return sorted((one for one in self._parcels if one not in inside), key=_name_and_digest)

    def offered(self) -> list[Parcel]:
        """Those that become the receiver's modules of their names."""
        return [one for one in self.parcels() if self._parcels[one] is not None]

    def required_imports(self) -> Set[str]:
        """The modules that the load itself must import, apart from those that travel."""
        if not self._parcels:
            return self._imported
        parcels = self.parcels()
        modules = {one.name: one for one in parcels if not isinstance(one, Library)}
        pending = [*self._imported]
        for one in parcels:
            if self._parcels[one] is None:  # The pickle opens it.
                pending += _needs_to_open(one)
        seen: set[str] = set()
        for name in pending:
            if name not in seen:
                seen.add(name)
                pending += _imported_with(name, modules)
        return {name for name in pending if not is_among(name, modules)}

    def optional_imports(self) -> set[str]:
        """Those that only a function, an `if` or a `try` imports. It reads every carried source."""
        names, parcels = set(self._importable), self.parcels()
        for one in parcels:
            if isinstance(one, Source):
                names.update(one.imports.names_from(None))
            else:
                names.update(_needs_to_open(one))
        modules = {one.name for one in parcels if not isinstance(one, Library)}
        return {one for one in names - self.required_imports() if not is_among(one, modules)}

    def calls(self, is_delivered: Callable[[Parcel], bool], is_sent: bool) -> list[Call]:
        """They bring the parcels that are not delivered yet, and offer the modules.

        All arrive before any is offered, so one that is refused leaves the receiver as it was.
        """
        parcels = self.parcels()
        calls = [call for one in parcels if not is_delivered(one) for call in one.calls()]
        for parcel in parcels:
            if (needs := self._parcels[parcel]) is not None:
                if is_sent:
                    finder.note_sent(parcel.name, parcel.digest)
                more = [needs, parcel.versions] if isinstance(parcel, Source) else []
                calls.append(Call(make, f"{parcel.kind}.offer", parcel.name, parcel.digest, *more))
        return calls + self._operators.calls


def words_matter() -> bool:
    """Whether `add_code` may add anything for code that has no import."""
    return bool(choices.chosen or finder.finder.offers) or operators.may_exist()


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
    return [*source.compiled, *imports.names_from(None), *_mentioned_in(imports)]


def _mentioned_in(imports: Imports) -> list[str]:
    named = [one for one in imports.texts if choices.is_chosen(one, not imports.computes_names)]
    return [*named, *choices.all_chosen()] if imports.computes_names else named


def _needs_to_open(parcel: Parcel) -> list[str]:
    if isinstance(parcel, Extension):
        return [*parcel.needs, *_needs_to_open(parcel.library)]
    return [one.package for one in getattr(parcel, "borrowed", ()) if one.package]


def _name_and_digest(parcel: Parcel) -> tuple[str, str]:
    return parcel.name, parcel.digest


def _imported_with(name: str, modules: Mapping[str, Source | Extension]) -> Iterator[str]:
    """What the import of that name surely imports, as far as carried modules tell."""
    for module in (modules[one] for one in prefixes_of(name) if one in modules):
        if isinstance(module, Extension):
            yield from _needs_to_open(module)
            continue
        yield from prefixes_of(name)[:-1]
        for target, names in module.certain_imports_of(name):
            yield target
            inner = (f"{target}.{one}" for one in names)
            yield from (one for one in inner if is_among(target, modules) or one in sys.modules)


_native.upcalls.words_matter = words_matter
