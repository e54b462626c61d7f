"""What the receiver's torch has too."""

import operator
from typing import Any

import torch

from ironpickle._adapters.torch import operators
from ironpickle._base.errors import LoadError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing.dispatch import Reducer, reducer
from ironpickle._reducing.session import Session


def reducer_for(cls: type) -> Reducer | None:
    if cls is torch.memory_format:
        return lambda obj, session: made("torch.name", str(obj).removeprefix("torch."))
    if cls in (torch.finfo, torch.iinfo):
        return lambda obj, session: (cls, (getattr(torch, obj.dtype),))
    if issubclass(cls, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return lambda obj, session: _reduce_operator(str(obj), session)
    return None


@reducer(operators.Namespace, subclasses=True)
def _reduce_operators(namespace: Any, session: Session) -> Any:
    return _reduce_operator(namespace.name, session)


def _reduce_operator(name: str, session: Session) -> Any:
    return session.manifest.after_operators(made("torch.name", f"ops.{name}"), name.split(".")[:1])


@rebuilder("torch.name")
def find(name: str) -> Any:
    try:
        return operator.attrgetter(name)(torch)
    except AttributeError as error:
        raise LoadError(
            f"the data needs torch.{name}, which this process lacks. Import the library that "
            "defines it before loading."
        ) from error
