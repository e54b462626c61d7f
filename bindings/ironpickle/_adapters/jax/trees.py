"""A pytree's arrays, by their paths, for the parameter functions.

An array cannot change, so a load gives a new tree. A dict at the root takes that one's items. The
objects of flax.nnx are meant to change in place, and may be tied, so their states stand for them.
"""

import sys
from typing import Any

import jax
import numpy
from numpy.typing import NDArray

from ironpickle._adapters.jax import arrays
from ironpickle._base.adapters import Weights


def weights_of(tree: Any) -> Weights | None:
    """None unless it holds something of JAX's."""
    leaves = jax.tree.leaves(list(tree.values()) if isinstance(tree, dict) else tree, _is_object)
    return _Tree(tree) if any(_is_object(one) or _is_jaxs(one) for one in leaves) else None


class _Tree(Weights):
    def __init__(self, tree: Any) -> None:
        self._tree = tree
        states = jax.tree.map(_state_of, tree, is_leaf=_is_object)
        found, self._structure = jax.tree_util.tree_flatten_with_path(states)
        self._leaves = [leaf for _, leaf in found]
        outer = jax.tree_util.tree_leaves_with_path(states, _is_variable)
        variables = {path for path, one in outer if _is_variable(one)}
        self._places: dict[str, int] = {}
        for at, (path, leaf) in enumerate(found):
            if hasattr(leaf, "shape") and hasattr(leaf, "dtype"):
                name = _name_of(path[:-1] if path[:-1] in variables else path)
                if self._places.setdefault(name, at) != at:
                    raise TypeError(f"two arrays are named {name!r}. Rename a key of one.")

    def read(self) -> dict[str, NDArray[Any]]:
        return {name: _values_of(self._leaves[at]) for name, at in self._places.items()}

    def blanks(self) -> dict[str, NDArray[Any]]:
        return {name: _blank_for(self._leaves[at]) for name, at in self._places.items()}

    def replaced(self, values: dict[str, NDArray[Any]]) -> Any:
        leaves = self._leaves.copy()
        for name, new in values.items():
            leaves[self._places[name]] = _like(leaves[self._places[name]], new)
        states = jax.tree.unflatten(self._structure, leaves)
        tree = jax.tree.map(_updated, self._tree, states, is_leaf=_is_object)
        if isinstance(self._tree, dict):
            self._tree.update(tree)
            return self._tree
        return tree


def _name_of(path: tuple[Any, ...]) -> str:
    return ".".join(map(_word_of, path)) or "value"


def _word_of(key: Any) -> str:
    names = [name for name in ("key", "name", "idx") if hasattr(key, name)]
    return str(getattr(key, names[0]) if names else key)


# Leaves. A `ShapeDtypeStruct`, as `eval_shape` gives, can be loaded into.


def _is_jaxs(leaf: object) -> bool:
    return arrays.is_array_class(type(leaf)) or isinstance(leaf, jax.ShapeDtypeStruct)


def _values_of(leaf: Any) -> NDArray[Any]:
    values = arrays.values_of(leaf)
    if values is None and not isinstance(leaf, numpy.ndarray | numpy.generic):
        raise TypeError(
            f"the tree has a {type(leaf).__name__} among its JAX arrays, and its values cannot be "
            "read. Make it an array, or leave it out."
        )
    return numpy.asarray(leaf) if values is None else values


def _blank_for(leaf: Any) -> NDArray[Any]:
    if not _is_jaxs(leaf):
        leaf = _values_of(leaf)
    elif arrays.is_key(leaf):
        leaf = jax.eval_shape(jax.random.key_data, leaf)
    return numpy.empty(leaf.shape, leaf.dtype)


def _like(old: Any, values: NDArray[Any]) -> Any:
    if isinstance(old, jax.ShapeDtypeStruct):
        details = arrays.details_of(jax.numpy.zeros((), old.dtype)) if arrays.is_key(old) else {}
        array = arrays.from_values(values, details)
        return array if old.sharding is None else jax.device_put(array, old.sharding)
    if _is_jaxs(old):
        return arrays.from_values(values, arrays.details_of(old))
    return values[()] if isinstance(old, numpy.generic) else values


# flax.nnx, whose classes have had several names.


def _is_nnxs(node: object, *names: str) -> bool:
    own = vars(sys.modules["flax.nnx"]) if "flax.nnx" in sys.modules else {}
    return isinstance(node, tuple(own[name] for name in names if name in own))


def _is_object(node: object) -> bool:
    return _is_nnxs(node, "Object", "Pytree")


def _is_variable(node: object) -> bool:
    return _is_nnxs(node, "Variable", "VariableState")


def _state_of(node: object) -> Any:
    return sys.modules["flax.nnx"].state(node) if _is_object(node) else node


def _updated(old: object, new: object) -> object:
    if not _is_object(old):
        return new
    sys.modules["flax.nnx"].update(old, new)
    return old
