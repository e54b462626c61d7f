"""The hooks of `Tensor.register_hook`. They live in C++, and Paddle has no call that lists them.

They are in a `std::map` in the tensor's gradient node, whose address Paddle does give, so we read
that map. Where it lies in the node is not assumed: `_layout` finds it on a tensor of our own, and
checks that our own hook can be read back from it. Nothing is ever written there.
"""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import paddle

from ironpickle._adapters.paddle import dense
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import rebuilder, set_attributes

# The attribute that counts the hook numbers which `_refuse_if_any` has used up.
PROBES = "_ironpickle_probes"
_WORD = 8
# How far into a node the map may lie.
_SEARCHED = 2048


class _Map(ctypes.Structure):
    """libstdc++'s. While it is empty, `first` and `last` are its own address."""

    _fields_ = [(name, ctypes.c_size_t) for name in ("colour", "root", "first", "last", "size")]


class _Entry(ctypes.Structure):
    """The links of the map's tree, the hook's number, and a tuple(slot, rank, shared_ptr)."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ("colour", "parent", "left", "right", "number", "hook", "owner", "rank", "slot")
    ]


class _Hook(ctypes.Structure):
    _fields_ = [("vtable", ctypes.c_size_t), ("function", ctypes.c_size_t)]


class _Layout(NamedTuple):
    map_offset: int
    # That of the hooks which call Python. `retain_grads` adds another kind.
    vtable: int


def of(tensor: paddle.Tensor) -> dict[int, Callable[..., Any]]:
    """By their numbers, in the order in which they run."""
    if (node := tensor.grad_fn) is None:
        return {}
    if (layout := _layout()) is None:
        _refuse_if_any(tensor)
        return {}
    table = _Map.from_address(node.node_ptr() + layout.map_offset)
    if not table.size:
        return {}
    # All results of one operation share a node. A new hook shows which of them this is.
    probe = tensor._register_grad_hook(_probe)
    entries = {one.number: one for one in _entries(table)}
    tensor._remove_grad_hook(probe)
    own = entries.pop(probe)
    hooks = {
        number: _Hook.from_address(entry.hook)
        for number, entry in sorted(entries.items())
        if (entry.slot, entry.rank) == (own.slot, own.rank)
    }
    return {
        number: ctypes.cast(hook.function, ctypes.py_object).value
        for number, hook in hooks.items()
        if hook.vtable == layout.vtable
    }


@rebuilder("paddle.hooks")
def _set_hooks(
    tensor: paddle.Tensor, attributes: dict[str, Any], hooks: dict[int, Callable[..., Any]]
) -> None:
    """Each gets its old number, by which a handle removes it."""
    set_attributes(tensor, attributes)
    is_frozen, tensor.stop_gradient = tensor.stop_gradient, False
    for number in range(max(hooks) + 1):
        given = tensor._register_grad_hook(hooks.get(number, _probe))
        if number not in hooks:
            tensor._remove_grad_hook(given)
    tensor.stop_gradient = is_frozen


def _probe(grad: paddle.Tensor) -> None:
    """A hook that changes nothing."""


def _entries(table: _Map) -> Iterator[_Entry]:
    """Copies, which stay valid when a hook is removed."""
    waiting = [table.root]
    while waiting:
        if address := waiting.pop():
            entry = _Entry.from_buffer_copy(_Entry.from_address(address))
            waiting += entry.left, entry.right
            yield entry


@functools.cache
def _layout() -> _Layout | None:
    """None if this Paddle keeps its hooks in another way."""
    tensor = dense.unallocated(paddle.float32, [1])
    tensor.stop_gradient = False
    node = tensor.grad_fn.node_ptr()
    for offset in range(0, _SEARCHED, _WORD):
        table = _Map.from_address(node + offset)
        if not (table.first == table.last == node + offset and table.root == table.size == 0):
            continue
        number = tensor._register_grad_hook(_probe)
        if table.size == 1 and table.root == table.first == table.last:
            [entry] = _entries(table)
            if (entry.number, entry.slot, entry.rank) == (number, 0, 0) and entry.hook:
                hook = _Hook.from_address(entry.hook)
                if hook.function == id(_probe):
                    return _Layout(offset, hook.vtable)
    return None


def _refuse_if_any(tensor: paddle.Tensor) -> None:
    """Paddle numbers a tensor's hooks, so a new one shows whether there have been others."""
    number = tensor._register_grad_hook(_probe)
    tensor._remove_grad_hook(number)
    probes = vars(tensor).get(PROBES, 0)
    vars(tensor)[PROBES] = probes + 1
    if number > probes:
        raise SaveError(
            f"cannot save a tensor with a gradient hook: Paddle {paddle.__version__} keeps those "
            "where ironpickle cannot find them. Upgrade ironpickle, or send its detach()."
        )
