"""Modules and optimizers, with what torch's own `__getstate__` drops or refuses."""

import copyreg
from collections import OrderedDict
from typing import Any

import torch
from torch.nn.utils import parametrize

from ironpickle._adapters.torch import hooks
from ironpickle._base.rebuilders import made, rebuilder, set_attributes, then
from ironpickle._reducing.dispatch import Reducer, pickles_itself
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_HOOK_TABLES = [name for name in vars(torch.nn.Module()) if "_hooks" in name]
# The types of the other attributes that every module has.
_BASICS = {name: type(one) for name, one in vars(torch.nn.Module()).items() if "_hooks" not in name}
_RARELY_USED = frozenset([*_HOOK_TABLES, "_compiled_call_impl"])


def reducer_for(cls: Any) -> Reducer | None:
    if cls.__reduce_ex__ is not object.__reduce_ex__ or cls.__reduce__ is not object.__reduce__:
        return None
    if issubclass(cls, torch.optim.Optimizer):
        return _reduce_optimizer
    if not issubclass(cls, torch.nn.Module):
        return None
    if hasattr(cls, "__getnewargs__") or hasattr(cls, "__getnewargs_ex__"):
        return None
    if cls.__getstate__.__module__ == parametrize.__name__:
        return _reduce_parametrized
    is_plain = (
        cls.__getstate__ is torch.nn.Module.__getstate__
        and cls.__setstate__.__module__.startswith("torch.nn.")
        and not _slots_of(cls)
    )
    return _reduce_plain_module if is_plain else _reduce_module


def _reduce_plain_module(module: Any, session: Session) -> Any:
    """Its empty tables of hooks stay behind: pickling them would cost more than its tensors do."""
    state = {name: one for name, one in module.__dict__.items() if name not in _RARELY_USED or one}
    if _RARELY_USED.isdisjoint(state):
        return *made("torch.module", type(module)), state
    return _reduce_module(module, session)


@rebuilder("torch.module")
def _blank_module(cls: Any) -> Any:
    module = cls.__new__(cls)
    attributes = module.__dict__
    for name in _HOOK_TABLES:
        attributes[name] = OrderedDict()
    return module


def _reduce_module(module: Any, session: Session) -> Any:
    cls = type(module)
    state = _state_of(module, cls)
    is_rnn = cls.__getstate__ is torch.nn.RNNBase.__getstate__
    block = _cudnn_block_of(module) if is_rnn else None
    after_block = cls if block is None else Step(list.pop, [block, cls])
    return then(made("torch.module", after_block), "torch.state", *state)


def _cudnn_block_of(rnn: Any) -> Any:
    """cuDNN wants the weights in one storage, or it gathers them in each call. Views that only lie
    side by side would arrive apart, so that storage goes too, if it has nothing else."""
    weights = rnn._flat_weights
    if not all(type(one) is torch.nn.Parameter and one.is_cuda for one in weights):
        return None
    whole, *others = {one.untyped_storage() for one in weights}
    # It has room for a bias beside each of these, even if the layer has none.
    named = zip(rnn._flat_weights_names, weights, strict=True)
    room = sum(len(one) for name, one in named if not rnn.bias and "_hr_" not in name)
    size = sum(one.nbytes for one in weights) + room * weights[0].itemsize
    return None if others or whole.nbytes() > size else whole


def _state_of(module: Any, cls: Any) -> tuple[Any, ...]:
    """The arguments of `_set_state`."""
    state = cls.__getstate__(module)
    names = _slots_of(cls) if cls.__getstate__ is torch.nn.Module.__getstate__ else []
    if cls.__getstate__.__module__.startswith("torch.ao."):
        # A quantized layer's state is meant for TorchScript, and has only weights and settings.
        names = [name for name in vars(module) if name != "_packed_params"]
    dropped = {name: getattr(module, name) for name in names if hasattr(module, name)}
    if module._compiled_call_impl is not None:
        dropped["_compiled_call_impl"] = module._compiled_call_impl
    basics = {name: empty() for name, empty in _BASICS.items()}
    basics["training"] = getattr(module, "training", True)
    return state, dropped, hooks.next_id(vars(module)), _not_in(state, basics)


def _not_in(state: object, attributes: dict[str, Any]) -> dict[str, Any]:
    given = state if isinstance(state, dict) else {}
    return {name: one for name, one in attributes.items() if name not in given}


def _slots_of(cls: type) -> list[str]:
    names: list[str] = copyreg._slotnames(cls)  # type: ignore[attr-defined]
    return names


@rebuilder("torch.state")
def _set_state(
    obj: Any,
    state: object,
    dropped: dict[str, Any],
    next_id: int,
    basics: dict[str, Any] | None = None,
) -> None:
    """`state` is what its class says, and `dropped` is what torch leaves out of that. torch cannot
    use the object without the `basics`, so it gets those that its `__setstate__` has not set."""
    if state is not None:
        obj.__setstate__(state)
    set_attributes(obj, (None, dropped))
    for name, value in (basics or {}).items():
        vars(obj).setdefault(name, value)
    hooks.reserve(next_id)


def _reduce_parametrized(module: Any, session: Session) -> Any:
    """torch has made a class for this one module, and makes another on the receiver."""
    cls, names = type(module).__bases__[0], list(module.parametrizations)
    return then(made("torch.module", cls), "torch.parametrized", names, *_state_of(module, cls))


@rebuilder("torch.parametrized")
def _set_parametrized_state(module: Any, names: list[str], *state: Any) -> None:
    parametrize._inject_new_class(module)
    for name in names:
        parametrize._inject_property(module, name)
    _set_state(module, *state)


def _reduce_optimizer(optimizer: Any, session: Session) -> Any:
    """torch would drop its hooks, a subclass's attributes, and what a scheduler has set on it.

    torch's constructor and its `__setstate__` both give the class a `step` that runs hooks. One
    that wraps another often skips the constructor, and its class must then stay as it is.
    """
    cls, attributes = type(optimizer), vars(optimizer)
    state = optimizer.__getstate__() if pickles_itself(cls, torch.optim.Optimizer) else attributes
    next_id = hooks.next_id(attributes)
    if hasattr(cls.step, "hooked") and "_optimizer_step_pre_hooks" in attributes:
        tables = {name: OrderedDict[int, Any]() for name in attributes if _is_hook_table(name)}
        blank = made("torch.optimizer", cls)
        return then(blank, "torch.state", state, {}, next_id, _not_in(state, tables))
    blank = copyreg.__newobj__, (cls,)  # type: ignore[attr-defined]
    if cls.__setstate__.__module__.startswith("torch.optim."):
        return then(blank, "attributes", state)
    return then(blank, "torch.state", state, {}, next_id)


def _is_hook_table(name: str) -> bool:
    return name.startswith("_optimizer_") and name.endswith("_hooks")


@rebuilder("torch.optimizer")
def _blank_optimizer(cls: Any) -> Any:
    """A scheduler's wrapper, which loads next, must find the `step` that runs the hooks."""
    optimizer = cls.__new__(cls)
    optimizer._patch_step_function()
    return optimizer
