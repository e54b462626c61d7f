"""TensorFlow's tensors and variables. Their values go in the storage table, uncopied on the CPU."""

import itertools
import math
from typing import Any

import keras
import numpy
from keras.src.utils.module_utils import tensorflow as tf
from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base.errors import IncompatibleError, SaveError
from ironpickle._base.rebuilders import Loading, made, then
from ironpickle._reducing.session import Session, Weight

_CPU = "CPU:0"
# TensorFlow's kernels abort the process on memory that is aligned less.
_ALIGNMENT = 64
_NARROW = {"int2", "uint2", "int4", "uint4", "float4_e2m1fn"}


def has_values(tensor: Any) -> bool:
    return type(tensor).__module__.startswith("tensorflow.") and (
        isinstance(tensor, tf.Variable) or _is_eager(tensor)
    )


def reduce_tensor(tensor: Any, session: Session) -> Any:
    mask = getattr(tensor, "_keras_mask", None)
    return made("keras.tensor", *(_split(tensor) if mask is None else _split(tensor, mask=mask)))


def reduce_sparse(tensor: Any, session: Session) -> Any:
    if not _is_eager(tensor.values):
        return NotImplemented
    parts = {"indices": tensor.indices, "dense_shape": tensor.dense_shape}
    return made("keras.tensor", *_split(tensor.values, **parts))


def reduce_ragged(tensor: Any, session: Session) -> Any:
    is_uniform = any(rows.is_uniform() for rows in tensor._nested_row_partitions)
    if is_uniform or not _is_eager(tensor.flat_values):
        return NotImplemented
    splits = list(tensor.nested_row_splits)
    return made("keras.tensor", *_split(tensor.flat_values, row_splits=splits))


def reduce_tf_variable(variable: Any, session: Session) -> Any:
    if not type(variable).__module__.startswith("tensorflow."):
        raise SaveError(
            f"cannot save a {type(variable).__name__}: it is a subclass of tf.Variable. Give it a "
            "__reduce__, or a reducer with ironpickle.register."
        )
    options = {
        "name": variable.name.removesuffix(":0"),
        "trainable": variable.trainable,
        "shape": None if variable.shape.rank is None else variable.shape.as_list(),
        "aggregation": variable.aggregation.name,
        "synchronization": variable.synchronization.name,
    }
    [weight, details] = session.once(_read, variable)
    reduced = made("keras.tensor", weight, details | {"variable": options})
    extras = {name: one for name, one in vars(variable).items() if not name.startswith("_")}
    if variable.constraint is not None:
        extras["_constraint"] = variable.constraint
    return then(reduced, "attributes", extras) if extras else reduced


def _is_eager(tensor: Any) -> bool:
    return isinstance(tensor, tf.__internal__.EagerTensor)


def _read(variable: Any) -> list[Any]:
    with tf.init_scope(), tf.device(variable.device):
        return list(_split(variable.value()))


def _split(tensor: Any, **details: Any) -> tuple[Weight, dict[str, Any]]:
    """The array is on the tensor's memory. A variable leaves that alone while the array lives."""
    if not tensor.dtype.is_numpy_compatible:
        raise SaveError(
            f"cannot save a {tensor.dtype.name} tensor: it is a handle to something in this "
            "process, such as a dataset or an iterator. Send what that was made from."
        )
    place = tf.DeviceSpec.from_string(tensor.device)
    if (device := f"{place.device_type}:{place.device_index}") != _CPU:
        details["device"] = device
    array = numpy.asarray(tensor._numpy(), object if tensor.dtype == tf.string else None)
    if tensor.dtype == tf.string:
        details |= {"lengths": [len(one) for one in array.flat], "shape": list(array.shape)}
        array = numpy.frombuffer(b"".join(array.flat), "uint8")
    elif tensor.dtype.name in _NARROW:
        array = array.view("uint8")
    if tensor.dtype.name != array.dtype.name:
        details["dtype"] = tensor.dtype.name
    return Weight(array), details


def rebuild(loading: Loading, array: NDArray[Any], details: dict[str, Any]) -> Any:
    try:
        with tf.init_scope(), tf.name_scope(""):
            device = _device_for(loading.device or details.get("device", _CPU))
            with tf.device(_CPU):
                tensor = _from_array(array, details)
            with tf.device(device):
                return _joined(tensor if device == _CPU else tf.identity(tensor), details)
    except tf.errors.OpError as error:
        raise ValueError(str(error)) from error


def _device_for(wanted: str) -> str:
    kind, _, index = wanted.upper().replace("CUDA", "GPU").partition(":")
    device = f"{kind}:{index or 0}"
    if not any(one.name == f"/device:{device}" for one in tf.config.list_logical_devices()):
        raise IncompatibleError(
            f"a tensor belongs on {wanted}, which this process lacks. Load with device='cpu', or "
            "set IRONPICKLE_DEVICE=cpu."
        )
    return device


def _from_array(array: NDArray[Any], details: dict[str, Any]) -> Any:
    dtype = tf.as_dtype(details.get("dtype", array.dtype.name))
    if dtype == tf.string:
        return _strings(array.tobytes(), details["lengths"], details["shape"])
    values = array.view(dtype.as_numpy_dtype)
    if values.shape != array.shape or not array.dtype.isnative:
        raise ValueError(f"{array.dtype} values are not {dtype.name}")
    is_usable = array.size and array.flags.c_contiguous and array.ctypes.data % _ALIGNMENT == 0
    if is_usable and (values.dtype.isbuiltin == 1 or dtype == tf.bfloat16):
        return _borrowed(values)
    return tf.constant(values, dtype)


def _borrowed(array: NDArray[Any]) -> Any:
    """Even read-only memory is safe: TensorFlow copies what it has borrowed before it writes."""
    return tf.experimental.dlpack.from_dlpack(_native.lend_array(array))


def _strings(text: bytes, lengths: list[int], shape: list[int]) -> Any:
    if min(lengths, default=0) < 0 or sum(lengths) != len(text) or len(lengths) != math.prod(shape):
        raise ValueError("the strings' lengths do not add up")
    ends = itertools.accumulate(lengths)
    strings = [text[end - length : end] for length, end in zip(lengths, ends, strict=True)]
    return tf.constant(strings, tf.string, shape)


def _joined(tensor: Any, details: dict[str, Any]) -> Any:
    if "indices" in details:
        return tf.SparseTensor(details["indices"], tensor, details["dense_shape"])
    if "row_splits" in details:
        return tf.RaggedTensor.from_nested_row_splits(tensor, details["row_splits"], validate=True)
    if "variable" in details:
        options = details["variable"]
        return tf.Variable(
            tensor,
            name=options["name"],
            trainable=bool(options["trainable"]),
            shape=tf.TensorShape(options["shape"]),
            aggregation=tf.VariableAggregation[options["aggregation"]],
            synchronization=tf.VariableSynchronization[options["synchronization"]],
        )
    if "mask" in details:
        tensor._keras_mask = details["mask"]
    return tensor


def keras_variable_on(inner: object, options: dict[str, Any]) -> Any:
    if not isinstance(inner, tf.Variable):
        raise TypeError("a Keras variable must wrap a tf.Variable")
    with tf.init_scope(), tf.name_scope(""):
        return keras.Variable(inner, dtype=inner.dtype.name, **options)
