"""Layers and optimizers. They are plain Python, with names and numbers that Paddle counts out."""

from typing import Any

import paddle
from paddle.base import unique_name
from paddle.jit.pir_translated_layer import PirTranslatedLayer
from paddle.nn.layer.layers import HookRemoveHelper

from ironpickle._adapters.paddle import namesakes, to_static
from ironpickle._base.rebuilders import rebuilder, set_attributes, then
from ironpickle._reducing.session import Session

_HOOK_TABLES = "_forward_pre_hooks", "_forward_post_hooks", "_state_dict_hooks"


def members(layer: paddle.nn.Layer) -> dict[str, object]:
    hidden = layer._non_persistable_buffer_names_set
    held = layer._parameters | layer._buffers | layer._sub_layers
    return {name: one for name, one in held.items() if one is not None and name not in hidden}


def reduce_layer(layer: paddle.nn.Layer, session: Session) -> Any:
    own = vars(layer)
    parameters = [one for one in own.get("_parameters", {}).values() if _is_tensor(one)]
    names = [own.get("_full_name", ""), *(parameter.name for parameter in parameters)]
    hooks = [number for table in _HOOK_TABLES for number in own.get(table, ())]
    return _reduce(layer, names, hooks, "_partial_program_layers")


def reduce_optimizer(optimizer: paddle.optimizer.Optimizer, session: Session) -> Any:
    names = [parameter.name for parameter in namesakes.parameters_of(optimizer)]
    return _reduce(optimizer, names, [], "_learning_rate_map")


def reduce_hook_handle(handle: HookRemoveHelper, session: Session) -> Any:
    return _reduce(handle, [], [handle._hook_id])


def _reduce(obj: object, names: list[str], hooks: list[int], cache: str = "") -> Any:
    """`cache` is an attribute that holds programs, and that Paddle fills again when it is empty."""
    reduced: Any = obj.__reduce_ex__(4)
    if isinstance(reduced, str) or any(part is not None for part in reduced[3:]):
        return reduced
    state = reduced[2] if len(reduced) > 2 else None
    if isinstance(state, dict) and cache in state:
        state = state | {cache: {}}
    elif isinstance(obj, PirTranslatedLayer) and isinstance(state, dict):
        state = {name: one for name, one in state.items() if name != "layer"}  # Paddle 3.0's cache.
    return then(reduced, "paddle.state", state, names, max(hooks, default=-1))


@rebuilder("paddle.state")
def _set_state(obj: Any, state: object, names: list[str], last_hook: int) -> None:
    namesakes.reserve(names, unique_name.generator)
    for name in names:
        unique_name.dygraph_parameter_name_checker(name)
    to_static.tell_copies_apart()  # The receiver may be the one that compiles it.
    HookRemoveHelper.next_hook_id = max(HookRemoveHelper.next_hook_id, last_hook + 1)
    if state is not None:
        getattr(type(obj), "__setstate__", set_attributes)(obj, state)
    if isinstance(obj, PirTranslatedLayer):
        # As `paddle.jit.load` does. Each method looks up its program in the instance.
        for name, holder in obj._program_holder_dict.items():
            setattr(PirTranslatedLayer, name, obj._execution_method_creator(name, holder))


def _is_tensor(value: object) -> bool:
    return type(value) is not paddle.pir.Value and isinstance(value, paddle.Tensor)
