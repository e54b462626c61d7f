"""Layers and optimizers. They are plain Python, but use names and numbers that Paddle counts out."""

import re
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import paddle
from paddle.base import unique_name
from paddle.jit.pir_translated_layer import PirTranslatedLayer
from paddle.nn.layer.layers import HookRemoveHelper

from ironpickle._adapters.paddle import to_static
from ironpickle._adapters.paddle.tensors import PROBES
from ironpickle._kinds import rebuilder, set_attributes, then

if TYPE_CHECKING:
    from ironpickle._session import Session

_HOOK_TABLES = "_forward_pre_hooks", "_forward_post_hooks", "_state_dict_hooks"


def members(layer: paddle.nn.Layer) -> dict[str, object]:
    hidden = layer._non_persistable_buffer_names_set
    held = layer._parameters | layer._buffers | layer._sub_layers
    return {name: one for name, one in held.items() if one is not None and name not in hidden}


def reduce_layer(layer: paddle.nn.Layer, session: "Session") -> Any:
    own = vars(layer)
    parameters = [one for one in own.get("_parameters", {}).values() if _is_tensor(one)]
    for parameter in parameters:
        _warn_of_gradient_hooks(parameter)
    names = [own.get("_full_name", ""), *(parameter.name for parameter in parameters)]
    hooks = [number for table in _HOOK_TABLES for number in own.get(table, ())]
    return _reduce(layer, names, hooks, "_partial_program_layers")


def reduce_optimizer(optimizer: paddle.optimizer.Optimizer, session: "Session") -> Any:
    groups = getattr(optimizer, "_param_groups", None) or ()
    lists = [group["params"] if isinstance(group, dict) else [group] for group in groups]
    names = [parameter.name for parameters in lists for parameter in parameters]
    return _reduce(optimizer, names, [], "_learning_rate_map")


def reduce_hook_handle(handle: HookRemoveHelper, session: "Session") -> Any:
    return _reduce(handle, [], [handle._hook_id])


def _reduce(obj: object, names: list[str], hooks: list[int], cache: str = "") -> Any:
    """`cache` is an attribute that holds programs, and that Paddle fills again when it is empty."""
    reduced: Any = obj.__reduce_ex__(4)
    if isinstance(reduced, str) or any(part is not None for part in reduced[3:]):
        return reduced
    state = reduced[2] if len(reduced) > 2 else None
    if isinstance(state, dict) and cache in state:
        state = state | {cache: {}}
    return then(reduced, "paddle.state", state, names, max(hooks, default=-1))


@rebuilder("paddle.state")
def _set_state(obj: Any, state: object, names: list[str], last_hook: int) -> None:
    _reserve(names)
    to_static.tell_copies_apart()  # The receiver may be the one that compiles it.
    HookRemoveHelper.next_hook_id = max(HookRemoveHelper.next_hook_id, last_hook + 1)
    if state is not None:
        getattr(type(obj), "__setstate__", set_attributes)(obj, state)
    if isinstance(obj, PirTranslatedLayer):
        # As `paddle.jit.load` does. Each method looks up its program in the instance.
        for name, holder in obj._program_holder_dict.items():
            setattr(PirTranslatedLayer, name, obj._execution_method_creator(name, holder))


def _reserve(names: Iterable[str]) -> None:
    """After "linear_3.w_0", Paddle goes on with "linear_4", or with "linear_3.w_1".

    A tensor alone reserves nothing: a model that is built for a state dict needs the same names.
    """
    generator = unique_name.generator
    for name in names:
        unique_name.dygraph_parameter_name_checker(name)
        for number in re.finditer(r"_(\d+)(?![^._])", name):
            key = name[: number.start()].removeprefix(generator.prefix)
            generator.ids[key] = max(generator.ids[key], int(number[1]) + 1)


def _is_tensor(value: object) -> bool:
    return type(value) is not paddle.pir.Value and isinstance(value, paddle.Tensor)


def _warn_of_gradient_hooks(parameter: paddle.Tensor) -> None:
    """Paddle cannot list them. But it numbers them, so a new one shows if there have been any."""
    if parameter.stop_gradient:
        return
    number = parameter._register_grad_hook(id)
    parameter._remove_grad_hook(number)
    probes = vars(parameter).get(PROBES, 0)
    vars(parameter)[PROBES] = probes + 1
    if number > probes:
        warnings.warn(
            f"register_hook has been called on the parameter {parameter.name}, and Paddle cannot "
            "export such a hook. If it is still needed, register it again after loading.",
            RuntimeWarning,
            stacklevel=1,
        )
