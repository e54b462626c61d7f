"""The operators of `TORCH_LIBRARY`. `_carried/operators.py` describes these functions.

torch ends the process if a second library defines a namespace again. The code in a message may well
build or load that library by itself, as cloudpickle's users must have it do. So a library is not
opened when it arrives, but at the first look into its namespace, and only if that is still empty.

Python may have given an operator its gradient and its fake kernel. Those are its *formulas*, and
they travel as functions.
"""

import dataclasses
import functools
import re
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ironpickle._base.envelope import Call
from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import make, rebuilder
from ironpickle._carried.finder import finder
from ironpickle._carried.libraries import Library

Namespace: Any = torch._ops._OpNamespace
_OWN_NAMESPACES = {"aten", "prim", "prims", "_"}
# By operator: its `backward`, its `setup_context` and its fake kernel.
Formulas = dict[str, tuple[Any, Any, Any]]


def defined_in(contents: bytes) -> list[str]:
    """ "mine" for a namespace, "mine::f" for an operator, and "mine::" if it only adds kernels.

    torch knows the source file of each definition, whose path is a text in the library too.
    """
    found = {one.decode() for one in re.findall(rb"\d+TORCH_LIBRARY_static_init_(\w+)\0", contents)}
    is_stripped = not found and b"TORCH_LIBRARY_" not in contents
    texts: dict[str, bool] = {}

    def has(text: str) -> bool:
        if text not in texts:
            texts[text] = text.encode() + b"\0" in contents
        return texts[text]

    for name in torch._C._dispatch_get_all_op_names():
        namespace = name.partition("::")[0]
        if namespace in _OWN_NAMESPACES or not has(namespace):
            continue
        places = re.findall(r"(\S+): registered at (.+?):\d+", torch._C._dispatch_dump(name))
        for role in (role for role, file in places if has(file)):
            found.add(name if role == "debug" else f"{namespace}::")
            if role == "debug" and is_stripped and is_defined(namespace):
                found.add(namespace)
    return sorted(found)


def is_defined(name: str) -> bool:
    if "::" in name:
        return name in torch._C._dispatch_get_all_op_names()
    try:
        torch.library.Library(name, "DEF")._destroy()
    except RuntimeError:
        return True
    return False


def register(path: Path) -> None:
    """Opening the library has done that."""


@dataclasses.dataclass
class _Brought:
    """What messages have brought for it."""

    libraries: Sequence[Library] = ()
    formulas: Formulas = dataclasses.field(default_factory=dict)
    # Kernels that the sender's Python has registered, and that cannot travel.
    lacking: Sequence[str] = ()
    registered: Any = None

    def is_open(self) -> bool:
        return all(one.path is not None for one in self.libraries)


_namespaces: dict[str, _Brought] = {}


class _Awaiting(Namespace):  # type: ignore[misc]
    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            _activate(self.name)
        return Namespace.__getattr__(self, name)


def expect(word: str, libraries: Sequence[Library]) -> None:
    _namespaces.setdefault(word, _Brought()).libraries = libraries
    if not _namespaces[word].is_open():
        getattr(torch.ops, word).__class__ = _Awaiting


def activate_all() -> None:
    """For TorchScript, which does not look in `torch.ops`."""
    for name in list(_namespaces):
        _activate(name)


def _activate(name: str) -> None:
    with finder.lock:
        holder, namespace = getattr(torch.ops, name), _namespaces[name]
        if type(holder) is not _Awaiting:
            return
        closed = [one for one in namespace.libraries if one.path is None]
        if not any(one.has_defined_operators() for one in closed):
            if closed and (lacking := set(namespace.lacking) - torch.library._impls):
                raise IncompatibleError(
                    f"the sender's Python has registered the kernel {min(lacking)}, which cannot "
                    "travel. Load the library and register that in a module, and import it here."
                )
            for library in closed:
                library.open()
        holder.__class__ = Namespace
        _register_formulas(name)


def additions_to(word: str) -> list[object]:
    brought = _namespaces.get(word, _Brought())
    formulas, lacking = dict(brought.formulas), [*brought.lacking]
    own = torch.library._impls - getattr(brought.registered, "_op_impls", set())
    for key in sorted(one for one in own if one.startswith(f"{word}/")):
        _, operator, kind = key.split("/")
        backward, setup_context, fake = formulas.get(operator, (None, None, None))
        if kind == "Autograd" and (info := _gradient_of(word, operator)):
            formulas[operator] = info._backward_fn, info._setup_context_fn, fake
        elif kind == "Meta" and (fake := _fake_of(f"{word}::{operator}")):
            formulas[operator] = backward, setup_context, fake
        else:
            lacking.append(key)
    return [Call(make, "torch.formulas", word, formulas, lacking)] if formulas or lacking else []


def _gradient_of(namespace: str, operator: str) -> Any:
    """`register_autograd` keeps it only in the closure of a class that it generates."""
    name, _, overload = operator.partition(".")
    wanted = f"GeneratedBackwardFor_{namespace}_{name}_{overload or 'default'}"
    made = [one for one in torch.autograd.Function.__subclasses__() if one.__name__ == wanted]
    return next(in_closure(made[-1].backward, "info"), None) if made else None


def _fake_of(operator: str) -> Any:
    kernel = torch._library.simple_registry.singleton.find(operator).fake_impl.kernel
    if kernel is None or not kernel.func.__qualname__.startswith("_check_pystubs_once"):
        return kernel and kernel.func
    return next(in_closure(kernel.func, "func"))


def in_closure(function: types.FunctionType, name: str) -> Iterator[Any]:
    """An operator on lists of tensors has one more wrapper."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        yield cells[name].cell_contents
    elif "orig_backward" in cells:
        yield from in_closure(cells["orig_backward"].cell_contents, name)


@rebuilder("torch.formulas")
def _receive_formulas(word: str, formulas: Formulas, lacking: Sequence[str]) -> None:
    with finder.lock:
        namespace = _namespaces.setdefault(word, _Brought())
        namespace.formulas, namespace.lacking = namespace.formulas | formulas, lacking
        _register_formulas(word)


def _register_formulas(word: str) -> None:
    """Those that this process has registered by itself stay."""
    namespace = _namespaces[word]
    if not (namespace.formulas and namespace.is_open()):
        return
    getattr(torch.ops, word).__class__ = Namespace
    ours = namespace.registered = namespace.registered or torch.library.Library(word, "FRAGMENT")
    for operator, (backward, _, fake) in namespace.formulas.items():
        name = f"{word}::{operator}"
        latest = [functools.partial(_call_latest, namespace, operator, part) for part in range(3)]
        if backward and f"{word}/{operator}/Autograd" not in torch.library._impls:
            torch.library.register_autograd(name, latest[0], setup_context=latest[1], lib=ours)
        if fake and f"{word}/{operator}/Meta" not in torch.library._impls:
            holder = torch._library.simple_registry.singleton.find(name).fake_impl
            ours._registration_handles.append(holder.register(latest[2], "a message", ours))


def _call_latest(
    namespace: _Brought, operator: str, part: int, /, *args: Any, **keywords: Any
) -> Any:
    """A later message changes a formula with no moment in which the operator has none."""
    formula = namespace.formulas[operator][part]
    return formula and formula(*args, **keywords)
