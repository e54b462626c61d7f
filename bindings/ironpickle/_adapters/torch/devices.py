"""Which device a load takes, and the objects of torch's that its `device` must not simply move.

Some hold a tensor that torch wants on the CPU wherever they are: a generator's state, the sizes of
a nested tensor or of a packed sequence. A subclass that wraps other tensors names its device apart
from theirs.
"""

from typing import Any

import torch

from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import Loading, made, rebuilder
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session, Weight
from ironpickle._reducing.steps import Step

_USE_THE_CPU = "Load with device='cpu', or set IRONPICKLE_DEVICE=cpu."


def named(name: str, what: str = "a tensor", remedy: str = _USE_THE_CPU) -> torch.device:
    """It takes "gpu" too, as the other frameworks do."""
    problem = "lacks"
    try:
        device = torch.device(name.replace("gpu", "cuda"))
        if device.type in ("cpu", "meta"):
            return device
        if (module := getattr(torch, device.type, None)) is None:
            return torch.empty(0, device=device).device  # An extension, such as XLA, serves it.
        if (device.index or 0) < module.device_count():
            problem = "cannot use"
            getattr(module, "init", int)()
            return device
    except (ImportError, RuntimeError) as error:
        if problem != "lacks":  # As in a child that was forked after its parent had used CUDA.
            reason = str(error).partition("\n")[0].rstrip(".")
            problem += f" ({reason})"
    raise IncompatibleError(
        f"{what} belongs on the device {name!r}, which this process {problem}. {remedy}"
    )


def reducer_for(cls: type) -> Reducer | None:
    if cls is torch.Generator:
        return _reduce_generator
    return _reduce_packed if cls is torch.nn.utils.rnn.PackedSequence else None


def _reduce_generator(generator: Any, session: Session) -> Any:
    return made("torch.generator", str(generator.device), generator.get_state().numpy().tobytes())


@rebuilder("torch.generator", takes_loading=True)
def rebuild_generator(loading: Loading, name: str, state: bytes) -> Any:
    """Each kind of device has an algorithm of its own, so it moves only to one of its kind."""
    wanted = (loading.device or name).replace("gpu", "cuda")
    is_same_kind = wanted.partition(":")[0] == name.partition(":")[0]
    remedy = "No other kind of device gives its numbers. Send its initial_seed() instead."
    generator = torch.Generator(named(wanted if is_same_kind else name, "a generator", remedy))
    return generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def _reduce_packed(packed: Any, session: Session) -> Any:
    values, batch_sizes, *orders = packed
    return type(packed), (values, _staying(batch_sizes), *orders)


def reduce_nested(tensor: torch.Tensor, session: Session) -> Any:
    def change(values: torch.Tensor, *layout: torch.Tensor) -> tuple[Any, ...]:
        return values, *map(_staying, layout)

    return _changed(tensor, session, torch._utils._rebuild_nested_tensor, change)


def _staying(tensor: torch.Tensor) -> Step:
    return Step(torch.from_numpy, Weight(tensor.clone().numpy()))


def reduce_wrapper(tensor: torch.Tensor, session: Session) -> Any:
    def change(*args: Any) -> tuple[Any, ...]:
        return tuple(_following(one) if type(one) is torch.device else one for one in args)

    return _changed(tensor, session, torch._utils._rebuild_wrapper_subclass, change)


def _following(device: torch.device) -> object:
    function, args = made("torch.device", str(device))
    return device if device.type == "meta" else Step(function, *args)


@rebuilder("torch.device", takes_loading=True)
def _rebuild_place(loading: Loading, name: str) -> torch.device:
    return named(loading.device or name)


def _changed(tensor: torch.Tensor, session: Session, function: Any, change: Any) -> Any:
    """torch's own reduction, with other arguments if it calls that function."""
    outer, args = tensor.__reduce_ex__(session.destination.protocol)
    if outer is function:
        return outer, change(*args)
    if outer is torch._tensor._rebuild_from_type_v2 and args[0] is function:
        return outer, (*args[:2], change(*args[2]), *args[3:])
    return outer, args
