"""Which cell has each name, and which of the earlier cells' text a new cell is compiled with.

A name means its latest definition, and a compiled cell keeps those that it was compiled with. So
two of the cells that a new one needs may define the same name, which C++ does not allow:

    In[1]: constexpr int N = 3;  struct Grid { int cells[N]; };
    In[2]: constexpr int N = 5;  Grid grid;

The replaced definition then gets another name in the copy of its text, and `Grid` keeps its three
cells. A type or a variable is known by its name to the registry and to the loader, and so cannot be
renamed. It is left out, with all that mentions it, and a cell that needs any of that is refused.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._compiled import tokens
from ironpickle._compiled.cells import outline, variables
from ironpickle._compiled.cells.outline import Declaration
from ironpickle._compiled.cells.scopes import Mention
from ironpickle._compiled.requests import Build, Variant
from ironpickle._compiled.texts import Edit
from ironpickle._objects.classes import Namespace, classes_in

Definition: TypeAlias = tuple["Cell", str]


class Cell:
    # These are set once it has compiled.
    build: Build
    # Its place among the runs of all cells.
    turn: int
    # The earlier cells' imports that it has needed.
    imports: list[str]
    # The changes that share its variables.
    edits: list[Edit]
    # With those that it has inherited.
    flags: list[str]
    share: list[str]
    variants: list[Variant]

    def __init__(self, source: str, label: str, current: Mapping[str, "Cell"]) -> None:
        self.source, self.label = source, label
        values = (name for cell in set(current.values()) for name in cell.values)
        self.declarations = outline.declarations_in(source, values)
        self.values: set[str] = {name for one in self.declarations for name in one.values}
        self.defined: dict[str, list[Declaration]] = {}
        for one in self.declarations:
            for name in one.names:
                self.defined.setdefault(name, []).append(one)
        for one in self.declarations:
            self._attach(one, current)
        # What each declaration mentions, with the place of the name.
        self.links = {one: list(self._links_of(one, current)) for one in self.declarations}
        self.uses = {name: cell for cell, name in self._linked() if cell is not self}
        self._add_extensions(current)

    @property
    def namespace(self) -> Namespace:
        assert self.build.namespace
        return self.build.namespace

    @property
    def plugin(self) -> _native.Plugin:
        plugin = self.namespace.__plugin__
        assert plugin
        return plugin

    @property
    def name(self) -> str:
        return self.build.name

    def exports(self) -> dict[str, Any]:
        """Its classes and functions, without the earlier cells' that its plugin lists too."""
        earlier = {cell.namespace.__name__ for cell in self.needs()}
        listed = classes_in(self.namespace)
        return {
            name: one
            for name, one in listed.items()
            if one.__module__ not in earlier or name in self.defined
        }

    def types(self) -> list[str]:
        return [name for name, parts in self.defined.items() if parts[0].is_type]

    def overloads(self, name: str) -> set[str]:
        """The types of each one's parameters. Empty if the name is no function's."""
        parts = self.defined.get(name, [])
        return {one.parameter_types for one in parts if one.parameter_types is not None}

    def _linked(self) -> Iterator[Definition]:
        return (target for links in self.links.values() for target, _ in links)

    def _attach(self, one: Declaration, current: Mapping[str, "Cell"]) -> None:
        """A method's definition is a part of its class, and a prototype of its function."""
        if own := _find(one.subject, one.namespace, self.defined):
            self.defined[own[0]].append(one)
        elif one.key:
            earlier = current.get(one.key)
            if not (earlier and any(part.names for part in earlier.defined[one.key])):
                self.defined.setdefault(one.key, []).append(one)

    def _links_of(
        self, one: Declaration, current: Mapping[str, "Cell"]
    ) -> Iterator[tuple[Definition, tuple[str, int]]]:
        def resolved(mention: Mention) -> tuple[Definition, tuple[str, int]] | None:
            namespace = () if self._is_global(mention) else one.namespace
            if found := _find(mention, namespace, self.defined):
                return (self, found[0]), found[1]
            found = _find(mention, namespace, current)
            return found and ((current[found[0]], found[0]), found[1])

        for (cell, name), _ in filter(None, map(resolved, [*one.bases, one.subject])):
            one.members |= cell.defined[name][0].members
        for mention in one.mentions:
            is_member = mention[0][0] in one.members and len(mention) == 1
            if (not is_member or self._is_global(mention)) and (link := resolved(mention)):
                yield link

    def _is_global(self, mention: Mention) -> bool:
        return bool(mention) and self.source.endswith("::", 0, mention[0][1])

    def _add_extensions(self, current: Mapping[str, "Cell"]) -> None:
        """Nothing names an operator or a specialisation. It comes with the types that it is for."""
        reached = reached_from((cell, name) for name, cell in self.uses.items())
        for key, cell in current.items():
            if key not in self.defined and _is_extension(key):
                needed = {one for one in cell.mentioned_by(key) if one[1] in one[0].types()}
                if needed and needed <= reached:
                    self.uses[key] = cell

    def mentioned_by(self, name: str) -> set[Definition]:
        return {target for one in self.defined[name] for target, _ in self.links[one]}

    def needs(self) -> list["Cell"]:
        """All the cells that it links, each after those that it needs."""
        found: dict[Cell, None] = {}

        def visit(user: Cell) -> None:
            for cell in sorted(set(user.uses.values()), key=lambda one: one.turn):
                if cell not in found:
                    visit(cell)
                    found[cell] = None

        visit(self)
        return list(found)


def _is_extension(key: str) -> bool:
    """Any other key is a prototype's, which C++ lets a cell repeat."""
    return "(" in key or "<" in key


def _find(
    mention: Mention, namespace: tuple[str, ...], names: Iterable[str]
) -> tuple[str, tuple[str, int]] | None:
    """The definition that it means, and the part of it that names that."""
    paths = [[part for part, _ in mention[: count + 1]] for count in range(len(mention))]
    for path, part in zip(paths, mention, strict=True):
        for depth in range(len(namespace), -1, -1):
            if (name := "::".join([*namespace[:depth], *path])) in names:
                return name, part
    # A using-directive, or the type of an argument, may lead into any namespace.
    for path, part in zip(paths, mention, strict=True):
        ending = f"::{'::'.join(path)}"
        if name := next((one for one in names if one.endswith(ending)), ""):
            return name, part
    return None


def reached_from(start: Iterable[Definition]) -> set[Definition]:
    reached, waiting = set(), list(start)
    while waiting:
        if (one := waiting.pop()) not in reached:
            reached.add(one)
            waiting += one[0].mentioned_by(one[1])
    return reached


@dataclasses.dataclass
class Excerpt:
    """What a new cell gets of one earlier cell's text."""

    cell: Cell
    edits: list[Edit] = dataclasses.field(default_factory=list)
    left_out: set[str] = dataclasses.field(default_factory=set)
    # The new name for each word.
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)


def excerpts_for(new: Cell) -> list[Excerpt]:
    """Raises Error if the cell needs both a definition and the one that has replaced it."""
    cells = new.needs()
    latest = {name: cell for cell in sorted(cells, key=lambda it: it.turn) for name in cell.defined}
    latest |= dict.fromkeys(new.defined, new)
    everything = [(cell, name) for cell in cells for name in cell.defined]
    replaced = {
        (cell, name)
        for cell, name in everything
        if latest[name] is not cell and (cell.defined[name][0].names or _is_extension(name))
    }
    # For each definition that is left out: the replaced one that is the cause.
    causes = {one: one for one in replaced if not _can_be_renamed(one)}
    while more := {
        one: causes[cause]
        for one in everything
        if one not in causes
        for cause in one[0].mentioned_by(one[1]) & causes.keys()
    }:
        causes |= more

    for name, cell in new.uses.items():
        if (cause := causes.get((cell, name))) and cell.defined[name][0].names:
            raise Error(_conflict((cell, name), cause, latest[cause[1]], new))
    return [_excerpt_of(cell, set(causes), replaced - causes.keys()) for cell in cells]


def _can_be_renamed(definition: Definition) -> bool:
    parts = definition[0].defined[definition[1]]
    return bool(parts[0].names) and not any(it.is_type or variables.holds_state(it) for it in parts)


def _conflict(wanted: Definition, cause: Definition, successor: Cell, new: Cell) -> str:
    (cell, name), (old, old_name) = wanted, cause
    start = f"cannot use {name} here: {cell.label} compiled it with the {old_name} of {old.label}"
    if successor is new:
        return (
            f"{start}, and this cell defines another {old_name}. Give the new one another name, "
            f"or define it in a cell of its own, and then define {name} again."
        )
    return (
        f"{start}, and this cell also needs the one of {successor.label}. "
        f"Run the cell that defines {name} again{', without that definition' * (old is cell)}."
    )


def _excerpt_of(cell: Cell, left_out: set[Definition], renamed: set[Definition]) -> Excerpt:
    excerpt = Excerpt(cell, left_out={name for owner, name in left_out if owner is cell})
    gone = {one for name in excerpt.left_out for one in cell.defined[name]}
    for one, links in cell.links.items():
        if one in gone or one.is_only_for_its_plugin or any(it in left_out for it, _ in links):
            blank = tokens.blank(cell.source[one.start : one.end])
            excerpt.edits.append(Edit(one.start, one.end, blank))
            continue
        for target, (word, start) in links:
            if target in renamed:
                written = cell.source[start : start + len(word)]
                excerpt.renamed[written] = f"{written}_{target[0].build.digest[-8:]}"
                excerpt.edits.append(Edit(start, start + len(word), excerpt.renamed[written]))
    return excerpt
