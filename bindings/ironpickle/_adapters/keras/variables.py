"""Keras's variables. Each wraps a tensor of its backend, which others may hold too."""

from typing import Any

import keras
import numpy
from numpy.typing import NDArray

from ironpickle._adapters.keras import backends, objects, tensors
from ironpickle._base import adapters
from ironpickle._base.errors import CorruptError, SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder, then
from ironpickle._reducing.session import Session, Weight

# The wrapped tensor. This key adds nothing to its name in a file.
_INNER = ""
_OPTIONS = "name", "trainable", "autocast", "aggregation", "synchronization"
_REBUILT = {f"_{name}" for name in (*_OPTIONS, "path", "overwrite_with_gradient")} | {
    "_value",
    "_shape",
    "_ndim",
    "_dtype",
}
_UNSET = {"_initializer", "_regularizer", "_constraint", "_layout"}
# Keras has added some over time.
_TAKEN = [name for name in _OPTIONS if hasattr(keras.Variable, name) or name == "autocast"]


def values_of(tensor: Any) -> NDArray[Any] | None:
    """Read-only, since only `assign` may change a variable."""
    is_variable = isinstance(tensor, keras.Variable)
    if not (tensor._value is not None if is_variable else tensors.has_values(tensor)):
        return None
    array = numpy.array(tensor.numpy())
    array.flags.writeable = False
    return array


def reduce_variable(variable: Any, session: Session) -> Any:
    if variable._value is None and variable._initializer is None:
        raise SaveError(
            f"cannot save the variable {variable.path!r}: a running fit has its value. Send its "
            "whole model, or take it from a callback's self.model."
        )
    if type(variable) is not keras.Variable or variable._value is None:
        return objects.reduce_object(variable, session)
    details = {
        _INNER: variable._value,
        "options": {name: getattr(variable, f"_{name}") for name in _TAKEN},
        "path": variable.path,
        "overwrite_with_gradient": variable.overwrite_with_gradient,
    }
    if backends.NAME != "tensorflow":
        details |= {"backend": backends.NAME, "dtype": variable._dtype}
    reduced = made("keras.tensor", _weight_of(variable._value, session), details)
    extras = {
        name: one
        for name, one in vars(variable).items()
        if not (name in _REBUILT or name.startswith("_self_") or (name in _UNSET and one is None))
    }
    return then(reduced, "attributes", extras) if extras else reduced


def _weight_of(inner: Any, session: Session) -> Weight:
    """The inner tensor's own, so that it is written once."""
    reduced = adapters.reducer_for(type(inner))(inner, session)
    args = reduced[1] if type(reduced) is tuple else ()
    return next((one for one in args if type(one) is Weight), Weight(numpy.empty(0)))


@rebuilder("keras.tensor", takes_loading=True)
def _rebuild(loading: Loading, array: NDArray[Any], details: dict[str, Any]) -> Any:
    """Files call this without trust."""
    try:
        return _wrapped(details) if _INNER in details else tensors.rebuild(loading, array, details)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CorruptError(
            f"a tensor cannot be built from what was stored: {error}. Save it again."
        ) from error


def _wrapped(details: dict[str, Any]) -> Any:
    backends.require(details.get("backend", "tensorflow"))
    inner, given = details[_INNER], details["options"]
    options = {name: given[name] for name in _TAKEN if name in given}
    if backends.NAME == "tensorflow":
        variable = tensors.keras_variable_on(inner, options)
    elif keras.ops.is_tensor(inner):
        variable = keras.Variable(inner, dtype=details["dtype"], **options)
    else:
        raise TypeError(f"a Keras variable cannot wrap a {type(inner).__name__}")
    variable._value = inner  # Keras may have copied it.
    variable._path = str(details["path"])
    variable.overwrite_with_gradient = details["overwrite_with_gradient"]
    return variable
