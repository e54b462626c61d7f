"""The operators of `torch.library.custom_op`: their schema, and the functions that serve them.

A process has one operator of each name, and keeps one that it has defined by itself. A message
replaces any other, also for the models that have arrived with it.
"""

import operator
import sys
import weakref
from collections.abc import Container
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS

from ironpickle._adapters.torch import operators
from ironpickle._base import stock, tasks
from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

_received: weakref.WeakSet[Any] = weakref.WeakSet()


def reducer_for(cls: type) -> Reducer | None:
    return _reduce if cls is torch.library.CustomOpDef else None


def among(words: Container[str]) -> list[object]:
    """Those that code may reach through `torch.ops`, and that no import would define."""
    found = [one for one in list(OPDEFS.values()) if one._namespace in words]
    return [one for one in found if not _is_imported(one)]


def _is_imported(op: Any) -> bool:
    home = getattr(op._init_fn, "__module__", "__main__")
    if home == "__main__" or op in _received:
        return False
    return home in sys.modules and stock.goes_by_reference(sys.modules[home])


def _reduce(op: Any, session: Session) -> Any:
    if _is_imported(op):
        module, name = sys.modules[op._init_fn.__module__], op._init_fn.__name__
        if getattr(module, name, None) is op:
            return operator.attrgetter(name), (module,)
    tags = [one.name for one in getattr(op, "_tags", None) or ()]
    parts = {
        "function": op._init_fn,
        "kernels": {
            device: next(operators.in_closure(one.__wrapped__, "fn"))
            for device, one in op._backend_fns.items()
        },
        "fake": op._abstract_fn,
        "autograd": (op._backward_fn, op._setup_context_fn),
        "vmap": op._vmap_fn,
        "dispatch": op._torch_dispatch_fns,
        "autocast": _autocasts_of(op),
        "disabled": sorted(op._disabled_kernel),
    }
    blank = made("torch.custom_op", op._namespace, op._name, op._schema, tags, _outline_of(op))
    return then(blank, "torch.custom_op.state", parts)


def _autocasts_of(op: Any) -> dict[str, Any]:
    """Before torch 2.13, each of two devices had an attribute."""
    older = {one: getattr(op, f"_autocast_{one}_dtype", None) for one in ("cpu", "cuda")}
    return {device: one for device, one in getattr(op, "_autocast_dtype", older).items() if one}


def _outline_of(op: Any) -> list[str]:
    """What it has registered, none of which can be taken back."""
    rules = [*op._backend_fns, *(cls.__qualname__ for cls in op._torch_dispatch_fns)]
    return sorted(map(str, [*rules, *_autocasts_of(op).items(), op._vmap_fn is None]))


def _is_own(op: Any) -> bool:
    """A worker may have its driver's from a fork, and the driver may have changed that since."""
    return op not in _received and (_is_imported(op) or not tasks.is_worker())


@rebuilder("torch.custom_op")
def _find_or_define(
    namespace: str, name: str, schema: str, tags: list[str], outline: list[str]
) -> Any:
    known = OPDEFS.get(f"{namespace}::{name}")
    if known is not None and _is_own(known):
        if known._schema != schema:
            raise IncompatibleError(
                f"the data has the operator {namespace}::{name}{schema}, and this process has "
                f"defined it as {known._schema}. Give one of them another name."
            )
        return known
    op = object.__new__(torch.library.CustomOpDef) if known is None else known
    if known is None or (known._schema, _outline_of(known)) != (schema, outline):
        options = [[getattr(torch.Tag, one) for one in tags]] if tags else []
        op.__init__(namespace, name, schema, None, *options)
    _received.add(op)
    return op


@rebuilder("torch.custom_op.state")
def _serve(op: Any, parts: dict[str, Any]) -> None:
    if op not in _received:
        return
    op._disabled_kernel = set(parts["disabled"])
    op._init_fn, op._abstract_fn = parts["function"], parts["fake"]
    op._backward_fn, op._setup_context_fn = parts["autograd"]
    for device, kernel in parts["kernels"].items():
        op.register_kernel(device, kernel)
    for cls, rule in parts["dispatch"].items():
        op.register_torch_dispatch(cls, rule)
    for device, dtype in parts["autocast"].items():
        op.register_autocast(device, dtype)
    if parts["vmap"]:
        op.register_vmap(parts["vmap"])
