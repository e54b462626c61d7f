"""Objects that an unpickler would use before they are whole."""

import pytest
from processes import python

FORWARDERS = """
class Forwarder:
    def __init__(self, inner): self.inner = inner
    def __getattr__(self, name): return getattr(self.inner, name)
class Slotted:
    __slots__ = "limit", "value"
    def __init__(self): self.limit, self.value = 5, 1
    def __setattr__(self, name, value):
        if name == "limit": object.__setattr__(self, "value", 0)
        elif value > self.limit: raise ValueError(value)
        object.__setattr__(self, name, value)
class Keys(dict):
    __getattr__ = dict.__getitem__
class Journal(dict):
    def __init__(self): self.log = []
    def __setitem__(self, key, value): self.log.append(key), super().__setitem__(key, value)
class Bounded(list):
    def __init__(self): self.most = 2
    def extend(self, items): super().extend(items[: self.most])
class Counted:
    def __init__(self): object.__setattr__(self, "reads", [])
    def __getattribute__(self, name):
        object.__getattribute__(self, "reads").append(name)
        return object.__getattribute__(self, name)
"""


@pytest.mark.parametrize("protocol", [2, 5])
def test_methods_that_need_attributes_do_not_run_before_those_are_set(tmp_path, protocol):
    (tmp_path / "forwarders.py").write_text(FORWARDERS)
    sent = python(
        f"""
        from forwarders import *
        journal, bounded, keys, ring = Journal(), Bounded(), Keys(a=1), Forwarder([])
        journal["a"], keys.note = 1, "kept"
        bounded.extend([1, 2, 3]), ring.append(ring)
        send(ip.dumps([ring, Slotted(), keys, journal, bounded, Counted()], {protocol}))
        """,
        files=[tmp_path],
    )
    assert b"ironpickle" not in sent
    python(
        """
        ring, slotted, keys, journal, bounded, counted = pickle.loads(data)
        assert ring.pop() is ring and (slotted.limit, slotted.value) == (5, 1)
        assert (keys.a, keys.note, journal, journal.log) == (1, "kept", {"a": 1}, ["a"])
        assert (bounded, bounded.most) == ([1, 2], 2) and "__setstate__" not in counted.reads
        """,
        data=sent,
        files=[tmp_path],
    )


NODE = """
class Node:
    {default}
    def __init__(self, name): self.links, self.name = None, name
    def __hash__(self): return hash(self.name)
    def __eq__(self, other): return self.name == other.name
"""


@pytest.mark.parametrize(("default", "protocol"), [("", 5), ("name = None", 5), ("", 2)])
def test_a_key_is_found_in_a_container_that_it_refers_to(tmp_path, default, protocol):
    (tmp_path / "graph.py").write_text(NODE.format(default=default))
    sent = python(
        f"PROTOCOL = {protocol}",
        """
        import collections
        from graph import Node
        def linked(make):
            nodes = [Node(name) for name in "abc"]
            for node in nodes:
                node.links = make(nodes)
            return ip.dumps(nodes, PROTOCOL)
        send(pickle.dumps(list(map(linked, [
            set, frozenset, dict.fromkeys, collections.OrderedDict.fromkeys,
            lambda nodes: {(one,): 1 for one in nodes},
        ]))))
        """,
        files=[tmp_path],
    )
    python(
        """
        for nodes in map(pickle.loads, pickle.loads(data)):
            for node in nodes:
                keys = [(one,) for one in nodes] if tuple in map(type, node.links) else nodes
                assert len(node.links) == 3 and all(key in node.links for key in keys)
                assert not isinstance(node.links, dict) or list(node.links) == keys
        """,
        data=sent,
        files=[tmp_path],
    )


def test_keys_with_no_cycle_through_their_container_stay_a_plain_pickle(tmp_path):
    (tmp_path / "graph.py").write_text(NODE.format(default=""))
    python(
        """
        from graph import Node
        leaf, ring, root = map(Node, "abc")
        ring.links, root.links = [ring], {leaf, ring}
        assert b"ironpickle" not in ip.dumps({root: [leaf]})
        """,
        files=[tmp_path],
    )


def test_a_key_is_found_in_a_table_of_its_own_class():
    sent = python(
        NODE.format(default=""),
        """
        Node.known = {Node("a")}
        WEIGHTS = {(Node("a"), 0): 5}
        Node.weight = lambda self: WEIGHTS[self, 0]
        send(ip.dumps(Node("a")))
        """,
    )
    python("node = ip.loads(data); assert node in node.known and node.weight() == 5", data=sent)


def test_keys_that_are_whole_in_time_need_no_second_filling():
    python(
        NODE.format(default=""),
        """
        class Vertex:
            def __hash__(self): return id(self)
        vertex, TABLE = Vertex(), {Node("a"): 1}
        vertex.neighbours = {vertex}
        class Reader:
            def read(self): return TABLE
        assert b"late_keys" not in ip.dumps((vertex, Reader))
        Node.table = TABLE
        assert b"late_keys" in ip.dumps(Node)
        """,
    )


def test_methods_that_a_load_relies_on_still_run():
    sent = python("""
        class Child:
            def __getstate__(self): return {"age": 1}
        class Family(dict):
            def __setitem__(self, key, child):
                child.family = self
                super().__setitem__(key, child)
        class Real:
            def __setstate__(self, state): self.doubled = 2 * state["size"]
        class Lazy:
            def __getattr__(self, name): raise AttributeError(name)
            def __reduce__(self): return Real, (), {"size": 2}
        class Scaled:
            __slots__ = ["size"]
            def __setattr__(self, name, size): object.__setattr__(self, name, 2 * size)
            def __getattribute__(self, name):
                found = object.__getattribute__(self, name)
                return found // 2 if name == "size" else found
        family, scaled = Family(), Scaled()
        family.name, family["a"], scaled.size = "kept", Child(), 4
        send(ip.dumps((family, Lazy(), scaled)))
        """)
    python(
        """
        family, real, scaled = pickle.loads(data)
        assert family["a"].family is family and (real.doubled, scaled.size) == (4, 4)
        """,
        data=sent,
    )
