"""What `torch.compile` has wrapped. Its options travel, and the receiver compiles it again.

Importing `torch._dynamo` takes seconds, so that is left to the objects that come from it.
"""

import copyreg
import functools
import types
from collections.abc import Iterator
from typing import Any

import torch

from ironpickle._adapters.torch import hooks, scopes
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

_HOME = "torch._dynamo.eval_frame"
# What torch sets on each wrapper that it makes.
_DERIVED = (
    "_torchdynamo_",
    "_isolate_recompiles_id",
    "__wrapped__",
    "aot_compile",
    "get_compiler_config",
)


def reducer_for(cls: type) -> Reducer | None:
    if cls.__module__ != _HOME:
        return None
    reducers: dict[str, Reducer] = {
        "OptimizedModule": _reduce_module,
        "OptimizeContext": _reduce_options,
        "DisableContext": _reduce_exemption,
    }
    return reducers.get(cls.__name__)


def reduce_function(function: types.FunctionType) -> Any:
    if function.__globals__["__name__"] != _HOME:
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if function.__code__.co_name not in ("compile_wrapper", "_fn"):
        return None
    wrapped = made("torch.compiled", cells["self"].cell_contents, cells["fn"].cell_contents)
    names = {name: getattr(function, name) for name in ("__module__", "__name__", "__qualname__")}
    return *wrapped, (_own_attributes(function), names)


@rebuilder("torch.compiled")
def _wrap(context: Any, function: Any) -> Any:
    scopes.give_own_code(function)  # A `Decoder` hands out its code objects without a rebuilder.
    return context(function)


def _own_attributes(wrapper: object) -> dict[str, Any]:
    return {name: one for name, one in vars(wrapper).items() if not name.startswith(_DERIVED)}


def _reduce_module(module: Any, session: Session) -> Any:
    state = _own_attributes(module)
    forward = state.pop("_forward", None) or state["forward"]
    del state["forward"]
    if getattr(forward, "__globals__", {}).get("__name__") != _HOME:
        raise SaveError(
            "cannot save a compiled module whose forward was replaced or compiled ahead of time. "
            "Send its _orig_mod, and compile that on the receiver."
        )
    blank = copyreg.__newobj__, (type(module),)  # type: ignore[attr-defined]
    return then(blank, "torch.compiled.module", state, hooks.next_id(state))


@rebuilder("torch.compiled.module")
def _set_module_state(module: Any, state: dict[str, Any], next_id: int) -> None:
    module.__setstate__(state)
    context = module.dynamo_ctx
    module._torchdynamo_orig_callable = module._orig_mod.forward
    module._torchdynamo_wrapper_id = id(module)
    module.get_compiler_config = functools.partial(getattr, context, "compiler_config")
    hooks.reserve(next_id)


def _reduce_options(context: Any, session: Session) -> Any:
    """torch's own reducer pickles the compiler's insides, and loses `fullgraph` and `dynamic`."""
    if context.export or getattr(context, "_hooks", True) is None:
        raise SaveError(
            "cannot save a function that torch._dynamo is exporting. Send the original function."
        )
    *frames, backend = _chain(context.callback)
    limits = [getattr(one, "_recompile_limit", None) for one in frames]
    guards = frames[0].hooks
    is_whole = any(getattr(one, "_one_graph", False) for one in frames)  # Before torch 2.9.
    options = {
        "nopython": getattr(context, "fullgraph", is_whole),
        "dynamic": context._dynamic,
        "guard_export_fn": guards.guard_export_fn,
        "guard_fail_fn": guards.guard_fail_fn,
    }
    newer = {  # torch 2.6 has none of these.
        "error_on_graph_break": getattr(context, "error_on_graph_break", None),
        "guard_filter_fn": getattr(guards, "guard_filter_fn", None),
        "recompile_limit": next((one for one in limits if one is not None), None),
        "isolate_recompiles": getattr(context, "_isolate_recompiles_id", -1) >= 0 or None,
        "shapes_spec": getattr(context, "_shapes_spec", None),
    }
    options |= {name: one for name, one in newer.items() if one is not None}
    return made("torch.compiler", backend, options)


def _chain(callback: Any) -> Iterator[Any]:
    """Each of dynamo's callbacks wraps the next, and the last wraps the backend."""
    link = "_torchdynamo_orig_backend"
    link = link if hasattr(callback, link) else "_torchdynamo_orig_callable"  # Before torch 2.9.
    while callback is not None:
        yield callback
        callback = getattr(callback, link, None)


@rebuilder("torch.compiler")
def _rebuild_options(backend: Any, options: dict[str, Any]) -> Any:
    return torch._dynamo.optimize(backend, **options)


def _reduce_exemption(context: Any, session: Session) -> Any:
    return type(context), tuple(
        getattr(context, name) for name in ("msg", "wrapping") if hasattr(context, name)
    )
