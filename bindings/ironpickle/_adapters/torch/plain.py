"""What a checkpoint holds of torch's beside tensors, as plain data: a value, and then its kind."""

import struct
from typing import Any

import torch

from ironpickle._adapters.torch import devices
from ironpickle._base.errors import CorruptError, IncompatibleError
from ironpickle._base.rebuilders import Loading, rebuilder

_Version = type(torch.__version__)
# Of the state of a generator on the CPU: how many words are left, and which is next.
_POSITION = struct.Struct("<8xi4xQ")
_WORDS = 624


def as_plain(obj: Any) -> tuple[Any, ...] | None:
    cls = type(obj)
    if cls is torch.dtype:
        return "torch.value", str(obj).removeprefix("torch."), "dtype"
    if cls is torch.Size and all(type(one) is int for one in obj):
        return "torch.value", list(obj), "size"
    if cls is torch.device:
        return "torch.value", str(obj), "device"
    if cls is _Version:
        return "torch.value", str.__str__(obj), "version"
    if cls is torch.Generator:
        return "torch.value", obj.get_state().numpy().tobytes(), "generator", str(obj.device)
    return None


@rebuilder("torch.value", takes_loading=True)
def _rebuild(loading: Loading, value: Any, kind: str, *more: Any) -> Any:
    """Files call this without trust."""
    try:
        match kind, value, more:
            case "dtype", str(), () if type(dtype := vars(torch).get(value)) is torch.dtype:
                return dtype
            case "size", list(), ():
                return torch.Size(value)
            case "device", str(), ():
                return torch.device(value)
            case "version", str(), ():
                return _Version(value)
            case "generator", bytes(), (str(device),):
                return _checked(devices.rebuild_generator(loading, device, value), value)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise CorruptError(
            f"what was stored is no torch {kind} ({reason}). Save it again."
        ) from error
    raise IncompatibleError(
        f"the file holds a {kind!r} that torch {torch.__version__} or this ironpickle does not "
        "know. Upgrade them."
    )


def _checked(generator: Any, state: bytes) -> Any:
    """torch checks each of the two numbers, but together they may lead past its table."""
    if generator.device.type == "cpu" and sum(_POSITION.unpack_from(state)) > _WORDS + 1:
        raise ValueError("a generator's position is past its state")
    return generator
