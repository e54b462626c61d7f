"""What the receiver's torch has too, and what cannot be given to it."""

import operator
from typing import Any

import torch

from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing.dispatch import Reducer, reducer
from ironpickle._reducing.session import Session

# By class name, since importing some of these classes is slow.
_REMEDIES = {
    "CustomOpDef": "Define it in a module that the receiver imports, and call it by torch.ops",
    "ExportedProgram": "Send the bytes that torch.export.save writes",
}


def reducer_for(cls: type) -> Reducer | None:
    if cls is torch.memory_format:
        return lambda obj, session: made("torch.name", str(obj).removeprefix("torch."))
    if cls in (torch.finfo, torch.iinfo):
        return lambda obj, session: (cls, (getattr(torch, obj.dtype),))
    if issubclass(cls, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return lambda obj, session: _reduce_operator(str(obj), session)
    if cls.__name__ in _REMEDIES:
        return _refuse
    return None


@reducer(torch._ops._OpNamespace, subclasses=True)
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


def _refuse(obj: object, session: Session) -> Any:
    name = type(obj).__name__
    raise SaveError(f"cannot save a torch {name}. {_REMEDIES[name]}.")
