"""Keras 3, and TensorFlow. An object goes as its attributes, so it needs no config.

Classes are known by name, and TensorFlow is imported on first use, since Keras may run without it.
"""

import functools
from typing import Any

from ironpickle._adapters.keras import backends, graphs, objects, runtime, tensors, variables
from ironpickle._adapters.keras.names import members
from ironpickle._adapters.keras.runtime import reduce_function
from ironpickle._adapters.keras.variables import values_of
from ironpickle._adapters.keras.weights import weights_of
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

__all__ = ["members", "reduce_function", "reducer_for", "values_of", "weights_of"]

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
    "Variable": variables.reduce_variable,
    "KerasTensor": graphs.reduce_symbol,
    "Node": graphs.reduce_node,
    "Function": graphs.reduce_graph,
    "Tracker": objects.reduce_tracker,
    "BaseOptimizer": objects.reduce_optimizer,
    **dict.fromkeys(
        ["KerasSaveable", "Operation", "DynamicBackend", "LazyModule"], objects.reduce_object
    ),
    **dict.fromkeys(
        ["TrackedList", "TrackedSet", "TrackedDict", "TrackedOrderedDict"], objects.reduce_tracked
    ),
}


def reducer_for(cls: type) -> Reducer | None:
    tables = {"tensorflow": _TENSORFLOW}
    if backends.NAME in backends.KNOWN:
        tables["keras"] = _KERAS
    for base in cls.__mro__:
        table = tables.get(base.__module__.partition(".")[0])
        if table is None and vars(base).keys() & {"__reduce__", "__reduce_ex__"}:
            break
        if table and base.__name__ in table:
            package = "tensorflow" if table is _TENSORFLOW else backends.NAME
            return functools.partial(_reduce, table[base.__name__], package)
    return None


def _reduce(reducer: Reducer, package: str, obj: object, session: Session) -> Any:
    session.manifest.add_import(package)
    return reducer(obj, session)
