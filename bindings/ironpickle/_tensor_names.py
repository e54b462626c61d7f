"""Names a file's tensors by the ways to them, such as `model.blocks.0.weight`.

A shared object's tensors get a name for each way, as in a state dict. An object that leads to a
cycle has ways without end, and gets only its shortest.
"""

import contextlib
import types
from collections.abc import Iterable
from typing import Any

import numpy

from ironpickle import _adapters, _native
from ironpickle._kinds.native import Weight
from ironpickle._layer import named_items

_LEAVES = type(None), bool, int, float, str, bytes
_DEEPEST = 100
# Even without cycles there can be exponentially many ways.
_MOST_REPEATS = 100_000


class _Node:
    __slots__ = "first_way", "has_tensors", "is_acyclic", "obj", "parents", "steps", "visits"

    def __init__(self, obj: Any, first_way: object = None) -> None:
        self.obj, self.first_way = obj, first_way
        self.steps: list[tuple[bytes, _Node]] = []
        self.parents: list[_Node] = []
        self.has_tensors = issubclass(type(obj), numpy.ndarray) or _native.owns_native(obj)
        self.is_acyclic, self.visits = False, 0


class TensorNames:
    def __init__(self, dump: _native.Dump, stand_ins: dict[int, tuple[Any, ...]]) -> None:
        """`stand_ins` has each tensor that was saved as other arrays, and those, by its id."""
        self._dump, self._stand_ins = dump, stand_ins
        self._nodes: dict[int, _Node] = {}
        self._open: set[_Node] = set()
        self._repeats = 0

    def search(self, name: bytes, obj: object, in_fields: bool = True) -> None:
        if id(obj) not in self._nodes:
            new = self._explore(obj)
            _drop_what_holds_no_tensor(new)
            _mark_acyclic(new)
        self._visit(name, self._nodes[id(obj)], in_fields)

    def close(self) -> None:
        """The nodes have cycles, which must not keep the value alive until a collection."""
        for node in self._nodes.values():
            node.obj = None

    def _visit(self, name: bytes, node: _Node, in_fields: bool = True) -> None:
        self._repeats += node.visits > 0
        node.visits += 1
        if node in self._open or len(self._open) == _DEEPEST:
            return
        if node.visits > 1 and self._repeats > _MOST_REPEATS:
            return
        if issubclass(type(node.obj), numpy.ndarray):
            self._dump.name_array(name, node.obj)
        self._open.add(node)
        if in_fields and _native.owns_native(node.obj):
            for inner, half in self._dump.name_fields(name, node.obj):
                self.search(inner, half, in_fields=False)
        for step, child in node.steps:
            if child.is_acyclic or child.first_way == (node, step):
                self._visit(name + b"." + step if name and step else name + step, child)
        self._open.remove(node)

    def _explore(self, root: object) -> list[_Node]:
        """Breadth first. Returns the nodes that are new."""
        new = [_Node(root)]
        self._nodes[id(root)] = new[0]
        for node in new:
            with contextlib.suppress(Exception):  # An attribute that is not saved may be anything.
                for key, member in self._members_of(node.obj):
                    if type(member) in _LEAVES:
                        continue
                    step = f"{key}".encode(errors="backslashreplace")
                    if id(member) not in self._nodes:
                        self._nodes[id(member)] = _Node(member, (node, step))
                        new.append(self._nodes[id(member)])
                    node.steps.append((step, self._nodes[id(member)]))
        return new

    def _members_of(self, obj: Any) -> Iterable[tuple[object, object]]:
        cls = type(obj)
        if id(obj) in self._stand_ins:
            return [("", part) for part in self._stand_ins[id(obj)][1:]]
        if cls is Weight:
            return [("", obj.array)]
        if issubclass(cls, numpy.ndarray | type | types.ModuleType | types.FunctionType):
            return ()
        if cls not in (dict, list, tuple) and (members := _adapters.members(obj)) is not None:
            return members.items()
        if issubclass(cls, dict | list | tuple):
            return named_items(obj)
        slots = [
            (name, getattr(obj, name, None))
            for base in cls.__mro__
            for name, slot in vars(base).items()
            if type(slot) is types.MemberDescriptorType and "__slots__" in vars(base)
        ]
        is_bare = _native.is_native(obj) and not _native.has_python_half(obj)
        return [*({} if is_bare else getattr(obj, "__dict__", {})).items(), *slots]


def _drop_what_holds_no_tensor(nodes: list[_Node]) -> None:
    for node in nodes:
        for _, child in node.steps:
            child.parents.append(node)
    holders = [node for node in nodes if any(child.has_tensors for _, child in node.steps)]
    for node in holders:
        if not node.has_tensors:
            node.has_tensors = True
            holders += node.parents
    for node in nodes:
        node.steps = [(step, child) for step, child in node.steps if child.has_tensors]


def _mark_acyclic(nodes: list[_Node]) -> None:
    """From the leaves up."""
    waiting = {node: sum(not child.is_acyclic for _, child in node.steps) for node in nodes}
    ready = [node for node in nodes if waiting[node] == 0]
    for node in ready:
        node.is_acyclic = True
        for parent in node.parents if node.has_tensors else ():
            waiting[parent] -= 1
            if waiting[parent] == 0:
                ready.append(parent)
