"""The graphs of functional models: symbolic tensors, and the nodes that record a layer's calls.

A tensor brings the node that made it, and a node brings its layer and its inputs. A layer brings no
node: its calls in other models would lead to their layers and weights. Keras refers to a node by
its number among its layer's calls, so the calls that travel are numbered again, without gaps.
"""

import weakref
from collections.abc import Iterable
from typing import Any

from keras.src.models.functional import Functional
from keras.src.models.model import inject_functional_model_class
from keras.src.ops.function import make_node_key
from keras.src.ops.node import KerasHistory

from ironpickle._adapters.keras.objects import attributes_in, blank, set_state, state_of
from ironpickle._base.rebuilders import rebuilder, then
from ironpickle._reducing.session import Session
from ironpickle._reducing.targets import travels


class _Calls:
    """What one pass knows of the nodes."""

    def __init__(self) -> None:
        # The nodes that lead to a `keras.Function`'s inputs, which can lie inside a model.
        self.upstream: set[Any] = set()
        # For each operation's identity: how many of its first 0, 1, 2... calls travel.
        self.counts: dict[int, list[int]] = {}


_passes: weakref.WeakKeyDictionary[Session, _Calls] = weakref.WeakKeyDictionary()


def _number_of(node: Any, session: Session) -> int:
    """If an earlier call turns out to travel too, the session makes another pass."""
    calls = node.operation._inbound_nodes
    number: int = calls.index(node)
    counts = _passes.setdefault(session, _Calls()).counts.setdefault(id(node.operation), [0])
    for earlier in calls[len(counts) - 1 : number]:
        counts.append(counts[-1] + travels(session, earlier))
    return counts[number]


def _travelling_makers_of(tensors: Iterable[Any], session: Session) -> list[Any]:
    upstream = _passes.setdefault(session, _Calls()).upstream
    return [node for node in _makers_of(tensors) if node not in upstream or travels(session, node)]


def reduce_symbol(tensor: Any, session: Session) -> Any:
    makers, state = _travelling_makers_of([tensor], session), state_of(tensor)
    attributes = attributes_in(state)
    if makers:
        number = _number_of(makers[0], session)
        attributes["_keras_history"] = tensor._keras_history._replace(node_index=number)
    elif "_keras_history" in attributes:
        attributes["_keras_history"] = KerasHistory(None, 0, 0)
    return then(blank(tensor), "keras.symbol", makers, state)


@rebuilder("keras.symbol")
def _set_symbol(tensor: object, _maker: object, state: Any) -> None:
    set_state(tensor, state)


def reduce_node(node: Any, session: Session) -> Any:
    makers = _travelling_makers_of(node.input_tensors, session)
    sources = [maker.operation for maker in makers]
    return then(blank(node), "keras.node", makers, vars(node), _number_of(node, session), sources)


@rebuilder("keras.node")
def _set_node(
    node: Any, _makers: object, attributes: dict[str, Any], number: int, sources: list[Any]
) -> None:
    vars(node).update(attributes)
    calls = node.operation._inbound_nodes
    calls += [None] * (number + 1 - len(calls))
    calls[number] = node
    for source in sources:
        source._outbound_nodes.append(node)


def reduce_graph(graph: Any, session: Session) -> Any:
    """Its nodes go first, from the inputs on, so that a deep model needs no deep recursion."""
    levels = sorted(graph._nodes_by_depth.items(), reverse=True)
    nodes = [node for _, level in levels for node in level]
    upstream = _passes.setdefault(session, _Calls()).upstream
    upstream |= _all_that_lead_to(graph._inputs) - set(nodes)
    own = [(node.operation, _number_of(node, session)) for node in nodes]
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


def _makers_of(tensors: Iterable[Any]) -> list[Any]:
    histories = [getattr(tensor, "_keras_history", (None, 0, 0)) for tensor in tensors]
    return [maker._inbound_nodes[number] for maker, number, _ in histories if maker is not None]


def _all_that_lead_to(tensors: list[Any]) -> set[Any]:
    found, waiting = set(), _makers_of(tensors)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += _makers_of(node.input_tensors)
    return found
