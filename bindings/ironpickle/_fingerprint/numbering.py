"""Numbers the nodes of a graph that has sets, whatever order their members come in.

Most nodes can be reached without entering a set, and are numbered as a search meets them. The rest
are told apart by *colour refinement*. They start in groups of those that look alike. A group is
split whenever some of its nodes hold, or are held by, the nodes of another group in a way that the
others are not. Groups are numbered as they arise, and nothing in that depends on the order of the
input. The largest piece of a split group need not be read again, so the cost is n log n.

The nodes that still share a group fall into *islands*, with no links between them. Within one, the
nodes of a group are taken to be interchangeable, as those of a ring are: any one gets a group
of its own, and the splitting goes on. The islands are then sorted by their shapes.

In a highly regular island, the nodes of one group may not be interchangeable, and its numbering
then varies. That can give one value two digests, and never two values one.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

# By node: each neighbour, with the place of the part in its holder. The sign gives the direction.
_Links = Mapping[int, list[tuple[int, int]]]


def of(
    roots: Sequence[int], heads: Sequence[bytes], parts: Sequence[Sequence[int]], sets: Set[int]
) -> tuple[list[int], list[int]]:
    """The nodes that the roots lead to, in order; and by node, its place among those."""
    numbers = [-1] * len(heads)
    order: list[int] = []
    entered: list[int] = []
    for some in itertools.chain([roots], _ordered_parts(order, parts, sets, entered)):
        for node in some:
            if numbers[node] < 0:
                numbers[node] = len(order)
                order.append(node)

    # The other nodes, each with the numbers of the sets that hold it and that have one.
    rest: dict[int, list[int]] = {}
    for holder in entered:
        for node in parts[holder]:
            if numbers[node] < 0:
                rest.setdefault(node, []).append(numbers[holder])
    waiting = list(rest)
    for holder in waiting:
        for node in parts[holder]:
            if numbers[node] < 0 and node not in rest:
                rest[node] = []
                waiting.append(node)

    alike: dict[tuple[bytes, tuple[int, ...], tuple[int, ...]], set[int]] = {}
    for node, holders in rest.items():
        known = map(numbers.__getitem__, parts[node])
        look = heads[node], tuple(sorted(known) if node in sets else known), tuple(holders)
        alike.setdefault(look, set()).add(node)
    groups = [alike[look] for look in sorted(alike)]
    is_settled = len(groups) == len(rest)
    for node in itertools.chain(*groups) if is_settled else _told_apart(groups, parts, sets):
        numbers[node] = len(order)
        order.append(node)
    return order, numbers


def _ordered_parts(
    order: list[int], parts: Sequence[Sequence[int]], sets: Set[int], entered: list[int]
) -> Iterable[Sequence[int]]:
    """Of each node in `order`, which grows meanwhile. The sets among them go to `entered`."""
    for node in order:
        if node in sets:
            entered.append(node)
        elif parts[node]:
            yield parts[node]


def _told_apart(
    groups: list[set[int]], parts: Sequence[Sequence[int]], sets: Set[int]
) -> list[int]:
    links: _Links = {node: [] for group in groups for node in group}
    for holder, its in links.items():
        for place, node in enumerate(parts[holder], 1):
            if node in links:
                way = 1 if holder in sets else place
                its.append((node, way))
                links[node].append((holder, -way))
    _Refinement(groups, links).refine()
    order = [node for group in groups if len(group) == 1 for node in group]
    colours = {node: at for at, group in enumerate(groups) if len(group) > 1 for node in group}
    links = {node: [link for link in links[node] if link[0] in colours] for node in colours}
    shapes = sorted(_shape_of(island, colours, links) for island in _islands_in(links))
    return order + [node for _, nodes in shapes for node in nodes]


def _islands_in(links: _Links) -> Iterator[list[int]]:
    unseen = set(links)
    while unseen:
        island = [unseen.pop()]
        for node in island:
            found = unseen.intersection(other for other, _ in links[node])
            unseen -= found
            island += found
        yield island


def _shape_of(
    island: list[int], colours: Mapping[int, int], links: _Links
) -> tuple[list[tuple[int, list[tuple[int, int]]]], list[int]]:
    """Each node's colour and links, and the nodes in that order."""
    alike: dict[int, set[int]] = {}
    for node in island:
        alike.setdefault(colours[node], set()).add(node)
    groups = [alike[colour] for colour in sorted(alike)]
    if len(groups) < len(island):
        _Refinement(groups, links).finish()
    places = {node: place for place, [node] in enumerate(groups)}
    shape = [(colours[one], sorted((places[to], way) for to, way in links[one])) for one in places]
    return shape, list(places)


class _Refinement:
    """Splits the groups in place."""

    def __init__(self, groups: list[set[int]], links: _Links) -> None:
        self._groups, self._links = groups, links
        self._group_of = {node: number for number, group in enumerate(groups) for node in group}
        self._unread = collections.deque(range(len(groups)))

    def finish(self) -> None:
        """Goes on until each has one node."""
        self.refine()
        for group in self._groups:
            while len(group) > 1:
                self._add({group.pop()})
                self.refine()

    def _add(self, group: set[int]) -> None:
        self._group_of.update(dict.fromkeys(group, len(self._groups)))
        self._unread.append(len(self._groups))
        self._groups.append(group)

    def refine(self) -> None:
        groups, group_of = self._groups, self._group_of
        while self._unread:
            ways: dict[int, list[int]] = {}
            for node in groups[self._unread.popleft()]:
                for other, way in self._links[node]:
                    if len(groups[group_of[other]]) > 1:
                        ways.setdefault(other, []).append(way)
            pieces: dict[int, dict[tuple[int, ...], set[int]]] = {}
            for node, its in ways.items():
                of_group = pieces.setdefault(group_of[node], {})
                of_group.setdefault(tuple(sorted(its)), set()).add(node)
            for number, of_group in sorted(pieces.items()):
                self._split(groups[number], [of_group[key] for key in sorted(of_group)])

    def _split(self, group: set[int], pieces: list[set[int]]) -> None:
        """What is in none of the pieces is one more. The largest stays in the group."""
        for piece in pieces:
            group -= piece
        largest = max(pieces, key=len)
        if len(largest) > len(group):
            pieces = [*(one for one in pieces if one is not largest), set(group)]
            group.clear()
            group |= largest
        for piece in filter(None, pieces):
            self._add(piece)
