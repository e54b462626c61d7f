"""What lives in TensorFlow's runtime. It is rebuilt there from its definition, or refused."""

import contextlib
import copyreg
import inspect
import operator
import sys
import types
from typing import Any

from keras.src.layers.preprocessing.index_lookup import get_null_initializer
from keras.src.utils.module_utils import tensorflow as tf

from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._base.stock import is_named
from ironpickle._reducing.session import Session

_DISTRIBUTED = "Send get_weights(), and build the model under the receiver's own strategy."
REMEDIES = {
    "ConcreteFunction": "Send the tf.function that it came from, or the path of its SavedModel.",
    "RestoredFunction": "Send the path of the SavedModel, and load that on the receiver.",
    "FuncGraph": "Send the tf.function that it came from.",
    "SymbolicTensor": (
        "It was left over from a trace, as by fit or predict, and has no value. Call the model "
        "once directly, or leave it out in __getstate__."
    ),
    "DatasetV2": "Send a function that makes the dataset.",
    "StrategyBase": _DISTRIBUTED,
    "DistributedVariable": _DISTRIBUTED,
}


def refuse(obj: object, session: Session) -> Any:
    kind = next(base.__name__ for base in type(obj).__mro__ if base.__name__ in REMEDIES)
    name = getattr(obj, "name", None) or getattr(obj, "_name", None)
    label = f" {name.decode() if isinstance(name, bytes) else name!r}" if name else ""
    raise SaveError(f"cannot save TensorFlow's {type(obj).__name__}{label}. {REMEDIES[kind]}")


def reduce_traced_function(function: Any, session: Session) -> Any:
    """Its Python function and its options go, and the receiver traces it again."""
    body = function.python_function
    extras = {name: value for name, value in vars(function).items() if _is_label(name)}
    holder: Any = getattr(extras.get("__wrapped__"), "__self__", None)
    if type(holder).__name__ == "TfMethodTarget":
        # A method refers to its object weakly, and on the receiver nothing else may hold that.
        if holder.target is None:
            raise SaveError(
                f"cannot save the traced method {function._name!r}: its object is gone. Keep a "
                "reference to that."
            )
        body, extras = types.MethodType(holder.weakrefself_func__(), holder.target), {}
    elif _is_importable(function, session):
        return function.__qualname__
    options = {
        "python_function": body,
        "name": function._name,
        "input_signature": function.input_signature,
        "autograph": function._autograph,
        "jit_compile": function._jit_compile,
        "reduce_retracing": function._reduce_retracing,
        "experimental_attributes": function._attributes,
        "experimental_autograph_options": function._experimental_autograph_options,
    }
    blank = copyreg.__newobj__, (type(function),)  # type: ignore[attr-defined]
    return then(blank, "keras.function", options, extras)


def _is_label(attribute: str) -> bool:
    """Whether the decorator or the user has set it, and not a trace."""
    return attribute == "_tf_decorator" or attribute[0] != "_" or attribute.endswith("__")


def _is_importable(function: Any, session: Session) -> bool:
    if not hasattr(function, "__qualname__") or function.__module__ == "__main__":
        return False
    return is_named(function) and session.is_imported(function.__module__)


@rebuilder("keras.function")
def _set_function(function: Any, options: dict[str, Any], extras: dict[str, Any]) -> None:
    function.__init__(**options)
    vars(function).update(extras)


def reduce_table(table: Any, session: Session) -> Any:
    """The vocabulary of a lookup layer."""
    with tf.init_scope():
        if table.size() == 0:  # It may never have been initialised, and then has no export.
            items = [tf.zeros([0], table.key_dtype), tf.zeros([0], table.value_dtype)]
        else:
            items = list(table.export())
    is_static = isinstance(table, tf.lookup.StaticHashTable)
    return made("keras.table", is_static, *items, table._default_value)


@rebuilder("keras.table")
def _rebuild_table(is_static: bool, keys: Any, values: Any, default: Any) -> Any:
    if is_static and len(keys):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
    if is_static:
        return tf.lookup.StaticHashTable(get_null_initializer(keys.dtype, values.dtype), default)
    table = tf.lookup.experimental.MutableHashTable(keys.dtype, values.dtype, default)
    table.insert(keys, values)
    return table


def reduce_default_strategy(strategy: object, session: Session) -> Any:
    return tf.distribute.get_strategy, ()


def reduce_lazy_module(module: Any, session: Session) -> Any:
    """`tf.keras` and `tf.losses` have no name until they are first used."""
    if not module._tfll_initialized:
        module._initialize()
    return module.__reduce__()


def reduce_function(function: types.FunctionType, session: Session) -> Any:
    """Only its name in the API leads to an operation such as `tf.io.decode_png`."""
    for name in getattr(inspect.unwrap(function), "_tf_api_names", ()):
        with contextlib.suppress(AttributeError):
            if operator.attrgetter(name)(tf) is function:
                return operator.attrgetter(name), (sys.modules["tensorflow"],)
    return None
