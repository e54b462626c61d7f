"""Paddle: tensors, layers, optimizers, `to_static` functions and saved programs."""

import paddle
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.jit.pir_translated_layer import _PirProgramHolder
from paddle.nn.layer.layers import HookRemoveHelper

from ironpickle._adapters.paddle import layers, operators, places, programs, tensors, to_static
from ironpickle._adapters.paddle.training import PaddleLayer
from ironpickle._reducing.dispatch import Reducer, pickles_itself

__all__ = [
    "PaddleLayer",
    "members",
    "operators",
    "reducer_for",
    "set_mode",
    "values_of",
]

_REDUCERS: dict[type, Reducer] = {
    paddle.Tensor: tensors.reduce_tensor,
    **dict.fromkeys(places.CLASSES, places.reduce_place),
    paddle.nn.Layer: layers.reduce_layer,
    paddle.optimizer.Optimizer: layers.reduce_optimizer,
    HookRemoveHelper: layers.reduce_hook_handle,
    StaticFunction: to_static.reduce_static_function,
    paddle.static.BuildStrategy: to_static.reduce_build_strategy,
    _PirProgramHolder: programs.reduce_holder,
    paddle.pir.Program: programs.reduce_program,
    paddle.pir.Value: programs.reduce_value,
    paddle.base.framework.Program: programs.refuse_legacy,
    paddle.jit.TranslatedLayer: programs.refuse_legacy,
}
values_of = tensors.values_of


def reducer_for(cls: type) -> Reducer | None:
    base = next((base for base in cls.__mro__ if base in _REDUCERS), None)
    if base is None or (base is paddle.Tensor and pickles_itself(cls, base)):
        return None
    return _REDUCERS[base]


def members(obj: object) -> dict[str, object] | None:
    return layers.members(obj) if isinstance(obj, paddle.nn.Layer) else None


def set_mode(obj: object, training: bool) -> None:
    if isinstance(obj, paddle.nn.Layer):
        (obj.train if training else obj.eval)()
