"""Random values, with sets, sharing and cycles."""

import itertools
import json
import random

from processes import python

import ironpickle as ip


def linked(size, edges, seeded):
    """Objects that look alike, at other addresses each time."""
    nodes = seeded.sample([lambda: None for _ in range(size)], size)
    for number, node in enumerate(nodes):
        node.links = {nodes[b] for a, b in edges if a == number}
    return set(nodes)


def test_two_graphs_of_sets_are_equal_exactly_if_one_is_the_other_renumbered():
    seeded, shapes = random.Random(18), {}
    pairs, orders = (
        list(itertools.permutations(range(4), 2)),
        list(itertools.permutations(range(4))),
    )
    for mask in seeded.sample(range(1 << len(pairs)), 400):
        edges = [pair for bit, pair in enumerate(pairs) if mask >> bit & 1]
        shape = tuple(min(sorted((at[a], at[b]) for a, b in edges) for at in orders))
        shapes.setdefault(shape, set()).add(ip.fingerprint(linked(4, edges, seeded)))
    assert {len(its) for its in shapes.values()} == {1}
    assert 100 < len(set.union(*shapes.values())) == len(shapes) < 200


def test_rings_in_one_set_are_told_apart_by_their_sizes():
    seeded = random.Random(18)

    def rings(*sizes):
        spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        edges = [
            (at, at + 1 if at + 1 < end else start)
            for start, end in spans
            for at in range(start, end)
        ]
        return {ip.fingerprint(linked(sum(sizes), edges, seeded)) for _ in range(10)}

    assert len(rings(2, 3, 4) | rings(4, 2, 3)) == 1
    assert len(rings(2, 3, 4) | rings(3, 3, 3) | rings(9)) == 3


# `plan` decides what the value is. `noise` decides what must not count: which equal strings and
# tuples are one object, and the order of a set. The part with the number `changed` is another.
VALUES = """
import json, random
import numpy as np

class Box:
    def __init__(self, item): self.item = item

def value_of(seed, changed, noise):
    plan, count, lists, equal = random.Random(seed), iter(range(10**6)), [], {}

    def part(depth, is_key=False):
        bit, size = int(next(count) == changed), plan.randrange(4)
        kinds = ["int", "float", "text", "bytes", "array", "code", "earlier"]
        kind = plan.choice(["tuple", "set", "box", "list", "dict"] if depth else kinds)
        if is_key and kind in ("list", "dict", "array", "earlier"):
            kind = "box" if depth else "text"
        below = lambda is_key=is_key: part(plan.randrange(depth), is_key)
        if kind == "int": return size << 40 * size | bit << 200
        if kind == "float": return -0.0 if bit else 0.0
        if kind == "text": return maybe_shared("é" * 99 * size + "ab"[bit])
        if kind == "bytes": return maybe_shared(b"x" * 99 * size + bytes([bit]))
        if kind == "array": return noise.choice([np.array, np.asfortranarray])(np.eye(2, k=bit)) + 0
        if kind == "code": return eval("\\n" * noise.randrange(3) + f"lambda x=1: x + {size + bit}")
        if kind == "earlier": return plan.choice(lists), bit
        if kind == "tuple": return maybe_shared((bit, *(below() for _ in range(size))))
        if kind == "box": return Box([bit, below(False)])
        if kind == "dict": return {None: bit} | {(at, below(True)): below() for at in range(size)}
        if kind == "set":
            members = [bit, *((at, below(True)) for at in range(size))]
            return frozenset(noise.sample(members, len(members)))
        lists.append(own := [bit])
        own += [below() for _ in range(size)]
        return own

    def maybe_shared(one):
        is_plain = type(one) is not tuple or all(type(it) in (int, str) for it in one)
        return equal.setdefault(one, one) if is_plain and noise.random() < 0.5 else one

    lists.append(root := [])
    root += part(4), part(4), part(3)
    return root, next(count)

noise, found = random.Random(os.environ["PYTHONHASHSEED"]), []
for seed in range(25):
    size = value_of(seed, None, noise)[1]
    changes = [None, *random.Random(seed).sample(range(size), min(size, 8))]
    found.append([ip.fingerprint(value_of(seed, one, noise)[0]) for one in changes])
send(json.dumps(found).encode())
"""


def test_a_random_value_is_equal_in_each_process_and_differs_after_any_change():
    first, second = (json.loads(python(VALUES, env={"PYTHONHASHSEED": seed})) for seed in (1, 2))
    assert first == second
    assert [len(set(its)) for its in first] == list(map(len, first))
    assert sum(map(len, first)) > 200
