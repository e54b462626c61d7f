"""JAX: arrays, devices and functions. `_kinds/pytrees.py` registers its classes."""

import jax

from ironpickle._adapters.jax import arrays, devices, functions
from ironpickle._adapters.jax.arrays import values_of
from ironpickle._adapters.jax.trees import weights_of
from ironpickle._reducing.dispatch import Reducer

__all__ = ["reducer_for", "values_of", "weights_of"]


def reducer_for(cls: type) -> Reducer | None:
    if issubclass(cls, jax.core.Tracer):
        return arrays.refuse_tracer
    if arrays.is_array_class(cls):
        return arrays.reduce_array
    return devices.reduce_device if cls is jax.Device else functions.reducer_for(cls)
