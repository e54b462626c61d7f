"""A pytree's arrays, by their paths, for the parameter functions."""

import sys
from typing import Any

import jax
import numpy
from numpy.typing import NDArray

from ironpickle._adapters.jax import arrays
from ironpickle._base.adapters import Weights


def weights_of(tree: Any) -> Weights | None:
    """None unless it holds an array of JAX's."""
    nnx = sys.modules.get("flax.nnx")
    if nnx and isinstance(tree, nnx.Module):
        return _Module(tree, nnx)
    leaves = jax.tree.leaves(list(tree.values()) if isinstance(tree, dict) else tree)
    return _Tree(tree) if any(arrays.is_array_class(type(one)) for one in leaves) else None


class _Tree(Weights):
    """An array cannot change, so the result is a new tree. A dict takes that one's items."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        found, self._structure = jax.tree_util.tree_flatten_with_path(tree)
        self._leaves = [leaf for _, leaf in found]
        self._places: dict[str, int] = {}
        for at, (path, leaf) in enumerate(found):
            is_tensor = hasattr(leaf, "shape") and hasattr(leaf, "dtype")
            if is_tensor and self._places.setdefault(name := self._name_of(path), at) != at:
                raise TypeError(f"two arrays of the tree are named {name!r}. Rename a key of one.")

    def _name_of(self, path: tuple[Any, ...]) -> str:
        return ".".join(map(_word_of, path)) or "value"

    def read(self) -> dict[str, NDArray[Any]]:
        return {name: _values_of(self._leaves[at]) for name, at in self._places.items()}

    def replaced(self, values: dict[str, NDArray[Any]]) -> Any:
        leaves = self._leaves.copy()
        for name, new in values.items():
            old = leaves[at := self._places[name]]
            if arrays.is_array_class(type(old)):
                leaves[at] = arrays.from_values(new, arrays.details_of(old))
            else:
                leaves[at] = new[()] if isinstance(old, numpy.generic) else new
        tree = jax.tree.unflatten(self._structure, leaves)
        if isinstance(self._tree, dict):
            self._tree.update(tree)
            return self._tree
        return tree


class _Module(_Tree):
    """flax.nnx's models are meant to change in place."""

    def __init__(self, module: Any, nnx: Any) -> None:
        super().__init__(nnx.state(module))
        self._module, self._nnx = module, nnx

    def _name_of(self, path: tuple[Any, ...]) -> str:
        return super()._name_of(path).removesuffix(".value")  # That is in each of its variables.

    def replaced(self, values: dict[str, NDArray[Any]]) -> Any:
        self._nnx.update(self._module, super().replaced(values))
        return self._module


def _word_of(key: Any) -> str:
    names = [name for name in ("key", "name", "idx") if hasattr(key, name)]
    return str(getattr(key, names[0]) if names else key)


def _values_of(leaf: Any) -> NDArray[Any]:
    values = arrays.values_of(leaf)
    if values is None and not isinstance(leaf, numpy.ndarray | numpy.generic):
        raise TypeError(
            f"the tree has a {type(leaf).__name__} among its JAX arrays, and its values cannot be "
            "read. Make it an array, or leave it out."
        )
    return numpy.asarray(leaf) if values is None else values
