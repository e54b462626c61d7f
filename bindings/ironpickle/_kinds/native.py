"""Native objects and plugins, which the container holds in place of the pickle.

A native object is added to the message's one C++ graph, with all that its fields reach. The pickle
gets only its number there, its class, and its Python half. The objects under it that have Python
halves of their own are pickled as part of its state, so that each gets its class and attributes.
"""

from typing import Any

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.errors import SaveError
from ironpickle._objects import bound_bases, classes, reduction
from ironpickle._objects.classes import Namespace
from ironpickle._reducing.dispatch import Family, Reducer, finder, reducer
from ironpickle._reducing.session import Node, Session

# Below more levels than this, objects are pickled from the leaves up, which needs no recursion.
_MOST_LEVELS = 50


@reducer(Namespace)
def _reduce_plugin(namespace: Namespace, session: Session) -> Any:
    plugin = namespace.__plugin__
    if plugin is None:
        return NotImplemented
    session.native.add_plugin(plugin)
    bases = bound_bases.bases_of(*plugin.types)
    return classes.rebuild_plugin, (plugin.name, plugin.digest, b"", *bases)


@finder(Family.NATIVE)
def _find_reducer(obj: object) -> Reducer | None:
    return _reduce_object if _native.is_native(obj) else None


def _reduce_object(obj: object, session: Session) -> Any:
    """As for any Python object: it exists, then its children load, and then its state is set.

    If its class refers to it, this runs twice, and both calls must give the same reduction.
    """
    if id(obj) not in session.nodes:
        if reduction.has_own_reducer(type(obj)):
            return NotImplemented
        _add_to_graph(obj, session.native, session.nodes)
    node = session.nodes[id(obj)]
    state = node.children, *reduction.python_half(obj)
    return rebuilders.shell, (node.number, type(obj)), state, None, None, reduction.attach


def _add_to_graph(root: object, graph: _native.Dump, nodes: dict[int, Node]) -> None:
    reduction.require_native(root)
    root_number, found = graph.add_object(root)
    inside = [(number, obj) for number, obj in found if obj is not root]
    # Objects are numbered as they begin and listed as they end, which gives their nesting.
    ended: list[Node] = []
    for number, obj in [*inside, (root_number, root)]:
        if reduction.has_own_reducer(type(obj)):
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
