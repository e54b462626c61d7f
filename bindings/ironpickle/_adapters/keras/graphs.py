"""The graphs of functional models: symbolic tensors, and the nodes that record a layer's calls.

A tensor brings the node that made it. A node brings its inputs, and the earlier calls of its layer,
so that every node keeps its number.
"""

from typing import Any

from keras.src.models.functional import Functional
from keras.src.models.model import inject_functional_model_class
from keras.src.ops.function import make_node_key

from ironpickle._adapters.keras.objects import attributes_in, blank, set_state, state_of
from ironpickle._base.rebuilders import rebuilder, then
from ironpickle._reducing.session import Session


def reduce_symbol(tensor: Any, session: Session) -> Any:
    return then(blank(tensor), "keras.symbol", _makers_of([tensor]), state_of(tensor))


@rebuilder("keras.symbol")
def _set_symbol(tensor: object, _maker: object, state: Any) -> None:
    set_state(tensor, state)


def reduce_node(node: Any, session: Session) -> Any:
    sources = [maker.operation for maker in _makers_of(node.input_tensors)]
    number = node.operation._inbound_nodes.index(node)
    return then(blank(node), "keras.node", _needs_of(node), vars(node), number, sources)


@rebuilder("keras.node")
def _set_node(
    node: Any, _needs: object, attributes: dict[str, Any], number: int, sources: list[Any]
) -> None:
    vars(node).update(attributes)
    calls = node.operation._inbound_nodes
    calls += [None] * (number + 1 - len(calls))
    calls[number] = node
    for source in sources:
        source._outbound_nodes.append(node)


def reduce_graph(graph: Any, session: Session) -> Any:
    """Its nodes go first, from the inputs on, so that a deep model needs no deep recursion."""
    nodes = _in_order(_makers_of(graph._outputs))
    own = [
        (operation, number)
        for operation in graph._operations
        for number in range(len(operation._inbound_nodes))
        if make_node_key(operation, number) in graph._nodes
    ]
    state = state_of(graph)
    attributes_in(state).pop("_nodes", None)
    return then(blank(graph), "keras.graph", nodes, state, own, isinstance(graph, Functional))


@rebuilder("keras.graph")
def _set_graph(
    graph: Any, _nodes: object, state: Any, own: list[tuple[Any, int]], is_model: bool
) -> None:
    if is_model and not isinstance(graph, Functional):
        # A subclass of Model gets that base from its constructor, which has not run here.
        inject_functional_model_class(type(graph))
    vars(graph)["_nodes"] = {make_node_key(*call) for call in own}
    set_state(graph, state)


def _makers_of(tensors: list[Any]) -> list[Any]:
    histories = [getattr(tensor, "_keras_history", (None, 0, 0)) for tensor in tensors]
    return [maker._inbound_nodes[number] for maker, number, _ in histories if maker is not None]


def _needs_of(node: Any) -> list[Any]:
    calls = node.operation._inbound_nodes
    return [*calls[: calls.index(node)][-1:], *_makers_of(node.input_tensors)]


def _in_order(last: list[Any]) -> list[Any]:
    """These nodes and all that they need, each after its needs."""
    ordered, seen = [], set()
    waiting = [(node, False) for node in last]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            ordered.append(node)
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((need, False) for need in _needs_of(node))]
    return ordered
