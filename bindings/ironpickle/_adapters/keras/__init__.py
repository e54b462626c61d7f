"""Keras 3 on TensorFlow. An object goes as its attributes, so no config or registration is needed.

Classes are known by name, and TensorFlow is imported on first use, since Keras may run without it.
"""

import keras

from ironpickle._adapters.keras import graphs, objects, runtime, tensors
from ironpickle._adapters.keras.names import members
from ironpickle._adapters.keras.runtime import reduce_function
from ironpickle._adapters.keras.tensors import values_of
from ironpickle._reducing.dispatch import Reducer

__all__ = ["members", "reduce_function", "reducer_for", "values_of"]

_TENSORFLOW: dict[str, Reducer] = {
    "EagerTensor": tensors.reduce_tensor,
    "SparseTensor": tensors.reduce_sparse,
    "RaggedTensor": tensors.reduce_ragged,
    "BaseResourceVariable": tensors.reduce_tf_variable,
    "Function": runtime.reduce_traced_function,
    "StaticHashTable": runtime.reduce_table,
    "MutableHashTable": runtime.reduce_table,
    "KerasLazyLoader": runtime.reduce_lazy_module,
    "_DefaultDistributionStrategy": runtime.reduce_default_strategy,
    "_DictWrapper": objects.reduce_wrapper,
    "_TupleWrapper": objects.reduce_wrapper,
    **dict.fromkeys(runtime.REMEDIES, runtime.refuse),
}
_KERAS: dict[str, Reducer] = {
    "Variable": tensors.reduce_variable,
    "KerasTensor": graphs.reduce_symbol,
    "Node": graphs.reduce_node,
    "Function": graphs.reduce_graph,
    "Tracker": objects.reduce_tracker,
    "BaseOptimizer": objects.reduce_optimizer,
    **dict.fromkeys(["KerasSaveable", "DynamicBackend", "LazyModule"], objects.reduce_object),
    **dict.fromkeys(
        ["TrackedList", "TrackedSet", "TrackedDict", "TrackedOrderedDict"], objects.reduce_tracked
    ),
}


def reducer_for(cls: type) -> Reducer | None:
    tables = {"tensorflow": _TENSORFLOW}
    if keras.backend.backend() == "tensorflow":
        tables["keras"] = _KERAS
    for base in cls.__mro__:
        table = tables.get(base.__module__.partition(".")[0])
        if table is None and vars(base).keys() & {"__reduce__", "__reduce_ex__"}:
            break
        if table and base.__name__ in table:
            return table[base.__name__]
    return None
