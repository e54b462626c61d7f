"""What the container holds in place of the pickle: native objects, plugins and arrays."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy
from numpy.typing import NDArray

from ironpickle import _native, _rebuild, _reduction
from ironpickle._errors import SaveError
from ironpickle._kinds import reducer
from ironpickle._namespaces import Namespace

if TYPE_CHECKING:
    from ironpickle._session import Session

# Below more levels than this, objects are pickled from the leaves up, which needs no recursion.
_MOST_LEVELS = 50


class Weight:
    """Pickles as its array, which arrives writable even in a read-only buffer."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array


class Node(NamedTuple):
    """A Python object that the graph holds, its number, and those directly under it."""

    obj: object
    number: int
    children: list[object]
    levels: int


@reducer(numpy.ndarray)
def _reduce_array(array: NDArray[Any], session: "Session") -> Any:
    writeable = array.flags.writeable
    index = session.native.add_array(array, is_weight=False)
    if index is None and session.is_for_file and array.dtype.kind in "iufc":
        session.copies[id(array)] = array, array.copy()  # It may only be misaligned.
        index = session.native.add_array(session.copies[id(array)][1], is_weight=False)
    if index is None:
        return NotImplemented
    # Before protocol 5 every array loads writable, but there a broadcast one is a full copy.
    return _rebuild.array, (index, writeable or (session.protocol < 5 and all(array.strides)))


@reducer(numpy.memmap)
def _reduce_mapped(array: NDArray[Any], session: "Session") -> Any:
    return _reduce_array(array, session) if session.is_for_file else NotImplemented


@reducer(Weight)
def _reduce_weight(weight: Weight, session: "Session") -> Any:
    index = session.native.add_array(weight.array, is_weight=True)
    if index is None:
        return numpy.array, (weight.array,)
    return _rebuild.array, (index, True)


@reducer(Namespace)
def _reduce_plugin(namespace: Namespace, session: "Session") -> Any:
    plugin = namespace.__plugin__
    if plugin is None:
        return NotImplemented
    session.native.add_plugin(plugin)
    return _rebuild.plugin, (plugin.name, plugin.digest, b"")


def reduce_object(obj: object, session: "Session") -> Any:
    """As for any Python object: it exists, then its children load, and then its state is set.

    If its class refers to it, the pickler asks twice and may use either answer.
    """
    if id(obj) not in session.nodes:
        if _reduction.has_own_reducer(type(obj)):
            return NotImplemented
        add_to_graph(obj, session.native, session.nodes)
    node = session.nodes[id(obj)]
    state = node.children, *_reduction.python_half(obj)
    return _rebuild.shell, (node.number, type(obj)), state, None, None, _rebuild.attach


def add_to_graph(root: object, graph: _native.Dump, nodes: dict[int, Node]) -> None:
    _reduction.require_native(root)
    root_number, found = graph.add_object(root)
    inside = [(number, obj) for number, obj in found if obj is not root]
    # Objects are numbered as they begin and listed as they end, which gives their nesting.
    ended: list[Node] = []
    for number, obj in [*inside, (root_number, root)]:
        if _reduction.has_own_reducer(type(obj)):
            raise SaveError(
                f"cannot save a {type(obj).__name__} that a C++ field holds, because it has a "
                "__reduce__ of its own. Use __getstate__ and __setstate__ instead."
            )
        below = []
        while ended and ended[-1].number > number:
            below.append(ended.pop())
        levels = 1 + max((child.levels for child in below), default=0)
        children = [child.obj for child in reversed(below)]
        if obj is root and levels > _MOST_LEVELS:
            children = [descendant for _, descendant in inside]
        ended.append(Node(obj, number, children, levels))
        nodes[id(obj)] = ended[-1]
