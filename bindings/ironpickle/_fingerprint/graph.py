"""A value as a graph of plain nodes, and the digest of that graph.

Each object becomes a node: a *head* of bytes, and the nodes of its parts. Numbers and short strings
are no nodes, but lie in their holder's head. Then:

1. Nodes without identity that are alike are merged. So it does not matter whether two equal tuples
   or strings are one object, which Python decides as it pleases.
2. `numbering.py` numbers the nodes, in a way that owes nothing to addresses or hashes.
3. The digest is the hash of each node's head and of its parts' numbers, in that order.

That text determines the graph, so only a collision of SHA-256 gives two graphs one digest. Nothing
here recurses.
"""

import array
import marshal
import operator
import resource
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import Any

from ironpickle._fingerprint import numbering
from ironpickle._fingerprint.outline import Outline

_NUMBERS = frozenset({type(None), bool, int, float, complex})
_ATOMS = _NUMBERS | {str, bytes}
_DEFINITIONS = type, types.FunctionType, types.ModuleType
# A longer string is a node, so that it is read once however often it is held.
_LONGEST = 256
# In a head, it marks the place of a part that is a node. marshal takes it, and it is no atom.
_NODE = StopIteration
# The last version whose bytes depend neither on reference counts nor on interning.
_MARSHAL_VERSION = 2
_LEVELS_BETWEEN_CHECKS = 64


class Graph:
    def __init__(self, outline_of: Callable[[Any], Outline], renamed: Mapping[str, object]) -> None:
        """`renamed` has what stands for some strings, wherever they are."""
        self._outline_of, self._renamed = outline_of, renamed
        # By node. The objects are kept, so that no temporary one takes the address of another.
        self.objects: list[object] = []
        self._holders: list[int] = []
        self._heads: list[bytes] = []
        self._parts: list[Sequence[int]] = []
        self._values: set[int] = set()
        self._sets: set[int] = set()
        # By an object's id, or by the negative of that where sharing is hidden.
        self._nodes: dict[int, int] = {}
        self._roots: list[int] = []
        self._current = -1
        self._limit: _Limit | None = None

    def add(self, root: object) -> None:
        """Depth first, since a reducer may fill one buffer anew for each object."""
        objects, nodes, heads = self.objects, self._nodes, self._heads
        self._roots.append(len(objects))
        waiting = [(len(objects), False, 0)]
        self._add_node((root,), -1)
        while waiting:
            node, is_hidden, depth = waiting.pop()
            self._current = node
            outline = self._outline_of(objects[node])
            label, parts, has_identity, is_ordered, hides, is_reduced, _ = outline
            if is_hidden or not has_identity:
                self._values.add(node)
            if not is_ordered:
                self._sets.add(node)
            if is_reduced and (depth := depth + 1) % _LEVELS_BETWEEN_CHECKS == 0:
                self._limit = self._limit or _Limit()
                self._limit.check(depth, len(objects))

            atoms, others = self._split(parts, is_ordered)
            head = marshal.dumps((label, is_ordered, atoms), _MARSHAL_VERSION)
            heads[node] = head if len(head) < _LONGEST else b"#" + sha256(head).digest()
            if not others:
                continue
            is_hidden = is_hidden if hides is None else hides
            self._parts[node] = found = []
            for part in others:
                hidden = is_hidden and not issubclass(type(part), _DEFINITIONS)
                number = nodes.setdefault(-id(part) if hidden else id(part), len(objects))
                if number == len(objects):
                    self._add_node(part, node)
                    waiting.append((number, hidden, depth))
                found.append(number)

    def _add_node(self, obj: object, holder: int) -> None:
        self.objects.append(obj)
        self._holders.append(holder)
        self._heads.append(b"")
        self._parts.append(())

    def _split(self, parts: Sequence[Any], is_ordered: bool) -> tuple[list[Any], list[object]]:
        """What goes in the head, and the parts that are nodes."""
        if self._renamed:
            parts = [self._renamed.get(one, one) if type(one) is str else one for one in parts]
        atoms: list[Any] = []
        others: list[object] = []
        if len(parts) > 8 and _are_atoms(parts):
            atoms += parts
        else:
            for part in parts:
                kind = type(part)
                if ((kind is str or kind is bytes) and len(part) <= _LONGEST) or (
                    type(kind) is type and kind in _NUMBERS
                ):
                    atoms.append(part)
                else:
                    others.append(part)
                    if is_ordered:
                        atoms.append(_NODE)
        return atoms if is_ordered else _sorted(atoms), others

    def trail(self) -> list[object]:
        """The objects from the root to the one that is being read."""
        trail, node = [], self._current
        while self._holders[node] >= 0:
            obj = self.objects[node]
            trail.append(obj.subject if type(obj) is Outline else obj)
            node = self._holders[node]
        return [one for one in reversed(trail) if one is not None]

    def digest(self) -> str:
        self._merge_values()
        heads, parts, sets = self._heads, self._parts, self._sets
        order, numbers = numbering.of(self._roots, heads, parts, sets)
        number_of = numbers.__getitem__
        words = array.array("Q", [len(order), len(self._roots), *map(number_of, self._roots)])
        for node in order:
            words.extend((len(heads[node]), len(parts[node])))
            found = map(number_of, parts[node])
            words.extend(sorted(found) if node in sets else found)
        whole = sha256(b"ironpickle fingerprint 1")
        whole.update(words)
        whole.update(b"".join(map(heads.__getitem__, order)))
        return whole.hexdigest()

    def _merge_values(self) -> None:
        """Each is looked up after its parts. In a cycle of values, one part stays as it is."""
        parts, unread = self._parts, set(self._values)
        same = list(range(len(parts)))
        known: dict[tuple[object, ...], int] = {}
        waiting = sorted(unread)
        while waiting:
            node = waiting.pop()
            if node < 0:
                node = ~node
            elif node not in unread:
                continue
            else:
                unread.remove(node)
                if first := unread.intersection(parts[node]):
                    waiting += ~node, *first
                    continue
            found = map(same.__getitem__, parts[node])
            key = self._heads[node], *(sorted(found) if node in self._sets else found)
            same[node] = known.setdefault(key, node)
        self._roots = [same[node] for node in self._roots]
        if len(known) < len(self._values):
            self._parts = [some and [same[node] for node in some] for some in parts]


def _are_atoms(parts: Sequence[Any]) -> bool:
    """The same as asking of each, and many times faster."""
    try:
        kinds = set(map(type, parts))
    except TypeError:  # A metaclass may make its classes unhashable.
        return False
    return kinds <= _NUMBERS or (
        kinds <= _ATOMS and max(map(operator.length_hint, parts)) <= _LONGEST
    )


def _sorted(atoms: list[Any]) -> list[Any]:
    if set(map(type, atoms)) in ({int}, {str}, {bytes}):
        return sorted(atoms)
    return sorted(atoms, key=lambda atom: marshal.dumps(atom, _MARSHAL_VERSION))


class _Limit:
    """As in `depth.cpp`: a value that exists has fewer levels than Python has blocks of memory, and
    what its reducers give is no more than a few times the size of the process."""

    def __init__(self) -> None:
        self._levels = max(sys.getallocatedblocks(), 100_000)
        self._bytes = 5 * _peak_memory() + (128 << 20)

    def check(self, depth: int, nodes: int) -> None:
        if depth > self._levels or _peak_memory() > self._bytes + 1024 * nodes:
            raise RecursionError("the value has no end")


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
