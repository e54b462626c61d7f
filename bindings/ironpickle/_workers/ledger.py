"""What the other end of a connection has, and what a message must add to that.

Classes are pickled apart from the value, in groups: those that are tied, or that refer to each
other in a circle, are one group. The other end keeps each group's pickle in a numbered slot, and a
message names the slots that it needs. A group's digest tells whether its slot is still right.
"""

import dataclasses
import itertools
import os
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ironpickle._carried import choices
from ironpickle._definitions import skeletons
from ironpickle._kinds import pytrees
from ironpickle._reducing import change_hash
from ironpickle._reducing.manifest import Entry
from ironpickle._workers.ties import Part

Classes = tuple[type, ...]

_MOST_BUNDLES = 1024


class Group(NamedTuple):
    classes: Classes
    digest: int
    slot: int


class Bundle:
    """How some classes, and all those that they reach, are sent."""

    def __init__(self, roots: Classes, groups: list[Group]) -> None:
        self.roots = roots
        # Each comes after those that it refers to.
        self.groups = groups
        self.slots = b"".join(group.slot.to_bytes(4, "little") for group in groups)
        self.classes = tuple(cls for group in groups for cls in group.classes)
        self._with_more = [cls for cls in self.classes if skeletons.hidden_parts(cls)]
        self._pytree_count = pytrees.count()
        met: list[Any] = []
        self._digest = change_hash.of(_hidden_in(self._with_more), met, self.classes)
        self._take(met)

    def _take(self, met: list[Any]) -> None:
        self._ids = list(map(id, met))
        self.part = Part([*self.classes, *met])

    def is_unchanged(self, met: list[Any] | None = None) -> bool:
        if self._pytree_count != (count := pytrees.count()):
            self._pytree_count = count
            self._with_more = [cls for cls in self.classes if skeletons.hidden_parts(cls)]
        hidden = _hidden_in(self._with_more) if self._with_more else None
        return change_hash.of(hidden, met, self.classes) == self._digest

    def refresh(self) -> bool:
        """Whether it is unchanged. If so, `part` then has the objects that the classes hold now."""
        met: list[Any] = []
        if not self.is_unchanged(met):
            return False
        if self.part.has_weak_references or list(map(id, met)) != self._ids:
            self._take(met)
        return True


def _hidden_in(classes: Iterable[type]) -> list[object] | None:
    return [*filter(None, map(skeletons.hidden_parts, classes))] or None


def _digest_of(group: Classes, met: list[Any] | None = None) -> int:
    return change_hash.of(_hidden_in(group), met, group)


@dataclasses.dataclass
class Ledger:
    """A message changes what the other end is known to have only once that message is whole."""

    identity: bytes = dataclasses.field(default_factory=lambda: os.urandom(8))
    generation: int = 0
    # How many numbers have been given out, to classes and code objects.
    count: int = 0
    numbers: dict[type, int] = dataclasses.field(default_factory=dict)
    # By id: each code object that was sent, and its number.
    code: dict[int, tuple[object, int]] = dataclasses.field(default_factory=dict)
    groups: dict[frozenset[type], Group] = dataclasses.field(default_factory=dict)
    # By the classes that a value refers to. All their groups are those above.
    bundles: dict[Classes, Bundle] = dataclasses.field(default_factory=dict)
    delivered: set[Entry] = dataclasses.field(default_factory=set)
    # The digests of the plugins that the other end has sent here. Its `Decoder` keeps them.
    theirs: set[str] = dataclasses.field(default_factory=set)
    # The digests of the modules that travel with the classes' pickles, and why they do.
    modules: dict[str, str] = dataclasses.field(default_factory=dict)
    chosen: object = dataclasses.field(default_factory=lambda: choices.chosen)

    def has_same_modules(self) -> bool:
        if self.chosen is not choices.chosen:
            return False
        if not self.modules:
            return True
        search = choices.Search()
        now = {one.name: one.digest for name in self.modules for one in search.modules_for(name)}
        return now == self.modules

    def forget_classes(self) -> None:
        """Each group keeps its slot, and is sent again."""
        self.groups = {key: group._replace(digest=-1) for key, group in self.groups.items()}
        self.bundles, self.modules, self.chosen = {}, {}, choices.chosen

    def new_number(self) -> int:
        self.count += 1
        return self.count - 1

    def number_of(self, cls: type) -> int:
        if cls not in self.numbers:
            self.numbers[cls] = self.new_number()
        return self.numbers[cls]

    def bundle_for(self, roots: Classes) -> Bundle:
        if (bundle := self.bundles.get(roots)) and bundle.refresh():
            return bundle
        free = itertools.count(len(self.groups))
        groups = []
        for members, digest in _grouped(roots, self):
            sent = self.groups.get(frozenset(members))
            groups.append(Group(members, digest, sent.slot if sent else next(free)))
        return Bundle(roots, groups)

    def lacks(self, group: Group) -> bool:
        return self.groups.get(frozenset(group.classes)) != group

    def has(self, bundle: Bundle) -> bool:
        return self.bundles.get(bundle.roots) is bundle or not any(map(self.lacks, bundle.groups))

    def note(self, bundle: Bundle) -> None:
        if self.bundles.get(bundle.roots) is bundle:
            return
        if len(self.bundles) > _MOST_BUNDLES:
            self.bundles.clear()
        for group in filter(self.lacks, bundle.groups):
            if group.slot < len(self.groups):
                self.bundles.clear()
            self.groups[frozenset(group.classes)] = group
        self.bundles[bundle.roots] = bundle


def _grouped(roots: Classes, ledger: Ledger) -> Iterator[tuple[Classes, int]]:
    """With their digests. A group comes after those that it refers to."""
    digests: dict[type, int] = {}
    parts: dict[type, Part] = {}
    links: dict[type, set[type]] = {}
    found = list(roots)
    kept = []  # Or a later temporary object could take the id of one of these.
    for cls in found:
        if cls not in links:
            met: list[Any] = []
            digests[cls] = _digest_of((cls,), met)
            parts[cls] = Part(met)
            reached = [one for one in met if issubclass(type(one), type)]
            links[cls] = set(reached)
            found += reached
            kept.append(met)
    for one, other in _ties_among(parts):
        links[one].add(other)
        links[other].add(one)

    for circle in _circles_in(links):
        members = tuple(sorted(circle, key=ledger.number_of))
        yield members, digests[members[0]] if len(members) == 1 else _digest_of(members)


def _circles_in(links: dict[type, set[type]]) -> list[set[type]]:
    """Those that reach the fewest classes come first."""
    circles, done = [], set[type]()
    for cls in links:
        if cls not in done:
            reach = _reach_of(cls, links)
            back: dict[type, set[type]] = {one: set() for one in reach}
            for one in reach:
                for other in links[one]:
                    back[other].add(one)
            circles.append((len(reach), circle := _reach_of(cls, back)))
            done |= circle
    return [circle for _, circle in sorted(circles, key=lambda pair: pair[0])]


def _ties_among(parts: dict[type, Part]) -> Iterator[tuple[type, type]]:
    """Enough pairs to connect all that are tied, without comparing each with each."""
    needers = {key: cls for cls, part in parts.items() for key in part.needs}
    holders: dict[Hashable, type] = {}
    for cls, part in parts.items():
        for key in needers.keys() & part.has:
            holders[key] = cls
            yield cls, needers[key]
    for cls, part in parts.items():
        yield from ((cls, holders[key]) for key in holders.keys() & part.needs)

    spans = [(*span, cls) for cls, part in parts.items() for span in part.memory]
    spans.sort(key=lambda span: span[0])
    end = 0
    for (_, high, last), (low, _, cls) in itertools.pairwise(spans):
        if low < (end := max(end, high)):
            yield cls, last


def _reach_of(cls: type, links: dict[type, set[type]]) -> set[type]:
    reach, newest = {cls}, {cls}
    while newest := set().union(*(links[one] for one in newest)) - reach:
        reach |= newest
    return reach
