"""PyTorch: which reducer serves which of its classes, and what a module calls its members."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

import torch

from ironpickle._adapters.torch import (
    closures,
    compiled,
    custom_ops,
    devices,
    exported,
    graphs,
    hooks,
    modules,
    names,
    operators,
    scopes,
    scripted,
    tensors,
)
from ironpickle._adapters.torch.plain import as_plain
from ironpickle._adapters.torch.training import TorchLayer, TorchLayerPart
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

__all__ = [
    "TorchLayer",
    "TorchLayerPart",
    "as_plain",
    "closures",
    "custom_ops",
    "hooks",
    "members",
    "note_write",
    "operators",
    "reduce_function",
    "reducer_for",
    "remote",
    "set_mode",
    "values_of",
]

scopes.teach_compiler()
remote, values_of = tensors.remote, tensors.values_of


def reducer_for(cls: type) -> Reducer | None:
    return (
        tensors.reducer_for(cls)
        or scripted.reducer_for(cls)
        or compiled.reducer_for(cls)
        or graphs.reducer_for(cls)
        or modules.reducer_for(cls)
        or devices.reducer_for(cls)
        or custom_ops.reducer_for(cls)
        or exported.reducer_for(cls)
        or names.reducer_for(cls)
    )


def reduce_function(function: FunctionType, session: Session) -> Any:
    return compiled.reduce_function(function)


def members(obj: Any) -> Mapping[str, object] | None:
    if not isinstance(obj, torch.nn.Module):
        return None
    if isinstance(obj, scripted.MODULE):  # Its children are not saved one by one.
        return dict(obj.state_dict(keep_vars=True))
    held = [*obj._parameters.items(), *obj._buffers.items(), *obj._modules.items()]
    unlisted = obj._non_persistent_buffers_set
    return {name: one for name, one in held if one is not None and name not in unlisted}


def note_write(tensor: object) -> None:
    """A backward pass that needs the earlier values then fails, as after torch's own writes."""
    if isinstance(tensor, torch.Tensor) and not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


def set_mode(obj: object, training: bool) -> None:
    if isinstance(obj, torch.nn.Module):
        obj.train(training)
