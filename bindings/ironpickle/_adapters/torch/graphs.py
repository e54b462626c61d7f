"""`torch.fx` modules, as the list of their nodes.

torch would send the generated code and trace that again, which gives another program: `x *= 2`
becomes `x * 2`, and a call with constant arguments, such as `torch.rand(3)`, is made only once.
"""

import contextlib
from types import SimpleNamespace
from typing import Any

import torch
from torch.fx.node import _get_qualified_name, map_aggregate, map_arg

from ironpickle._adapters.torch import hooks, names
from ironpickle._base.errors import LoadError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

# What compiling the graph sets.
_DERIVED = frozenset(["_graph", "_code", "_lineno_map", "_prologue_start"])


def reducer_for(cls: Any) -> Reducer | None:
    is_graph = issubclass(cls, torch.fx.GraphModule)
    return _reduce if is_graph and cls.__reduce__.__module__.startswith("torch.fx.") else None


def _reduce(module: Any, session: Session) -> Any:
    """torch has made a class for this one module, and makes another on the receiver."""
    own = type(module)
    cls = next(one for one in own.__mro__ if not one.__qualname__.endswith(".GraphModuleImpl"))
    state = {name: one for name, one in vars(module).items() if name not in _DERIVED}
    program = [_describe(node) for node in module.graph.nodes], module.graph._codegen
    targets = [target for _, _, target, *_ in program[0] if isinstance(target, str)]
    namespaces = {one.split(".")[1] for one in targets if one.startswith("ops.")}
    blank = session.manifest.after_operators(made("torch.module", cls), namespaces)
    return then(blank, "torch.graph", own.__name__, *program, state, hooks.next_id(state))


def _describe(node: Any) -> tuple[Any, ...]:
    """Other nodes are named, since following them would recurse as deep as the graph is long."""
    inputs = map_arg((node.args, node.kwargs), lambda one: SimpleNamespace(name=one.name))
    target = _name_in_torch(node.target) if node.op == "call_function" else None
    is_wrapped = node.meta.get("is_wrapped", False)
    return node.name, node.op, target or node.target, inputs, node.type, is_wrapped


def _name_in_torch(function: Any) -> str | None:
    """fx can name functions that pickle would copy or refuse, such as `F.max_pool2d`."""
    with contextlib.suppress(AttributeError, RuntimeError, LoadError):
        name: str = _get_qualified_name(function).removeprefix("torch.")
        if names.find(name) is function:
            return name
    return None


@rebuilder("torch.graph")
def _set_graph(
    module: Any, class_name: str, nodes: list[Any], codegen: Any, state: Any, next_id: int
) -> None:
    graph = torch.fx.Graph(None, state.get("_tracer_cls"), state.get("_tracer_extras"))
    graph.set_codegen(codegen)
    by_name: dict[str, Any] = {}

    def linked(value: Any) -> Any:
        return by_name[value.name] if type(value) is SimpleNamespace else value

    for name, op, target, inputs, annotation, is_wrapped in nodes:
        is_name = op == "call_function" and isinstance(target, str)
        args, kwargs = map_aggregate(inputs, linked)
        node = by_name[name] = graph.create_node(
            op, names.find(target) if is_name else target, args, kwargs, name, annotation
        )
        if is_wrapped:
            node.meta["is_wrapped"] = True

    type(module).__name__ = class_name
    # This compiles the children too, so it comes before them: in a cycle they are not whole yet.
    torch.nn.Module.__init__(module)
    module.graph = graph
    vars(module).update(state)
    hooks.reserve(next_id)
