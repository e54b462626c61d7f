"""What differs between Keras's backends. A process has one, and objects keep to theirs."""

import sys
from typing import Any

import keras

from ironpickle._base import adapters
from ironpickle._base.errors import IncompatibleError

NAME: str = keras.backend.backend()
# Each is also the name of a package. On any other, Keras pickles its objects itself.
KNOWN = "tensorflow", "jax", "torch"


def require(name: str) -> None:
    if name != NAME:
        raise IncompatibleError(
            f"the data holds Keras objects of the {name} backend, and this process uses {NAME}. "
            f"Set KERAS_BACKEND={name} before Keras is imported."
        )


def is_symbolic(tensor: object) -> bool:
    """Whether it is left over from a trace."""
    if NAME == "jax":
        return isinstance(tensor, sys.modules["jax"].core.Tracer)
    return NAME == "tensorflow" and sys.modules[NAME].is_symbolic_tensor(tensor)


def before_save(obj: Any) -> None:
    """During a `fit` on JAX, a model's values are not in its variables until it is told."""
    if NAME == "jax" and not getattr(obj, "_jax_state_synced", True):
        obj.jax_state_sync()


def after_load(obj: object) -> None:
    """On torch, a layer is one of its modules, and may have brought hooks."""
    if NAME == "torch" and isinstance(obj, keras.Layer):
        hooks = adapters.load(NAME).hooks
        hooks.reserve(hooks.next_id(vars(obj)))


class Key:
    """What an optimizer knows a variable by. It arrives as the variable's key there."""

    here: object
    _reduced: Any

    def __init__(self, variable: Any) -> None:
        if NAME != "tensorflow":
            self.here, self._reduced = id(variable), (id, (variable,))
            return
        inner = variable._value if isinstance(variable, keras.Variable) else variable
        self.here = getattr(inner, "_unique_id", None)
        self._reduced = getattr, (inner, "_unique_id")

    def __reduce__(self) -> Any:
        return self._reduced


def has_key(cls: type) -> bool:
    """What TensorFlow's `assign` returns is another object with the same key."""
    if NAME != "tensorflow":
        return issubclass(cls, keras.Variable)
    return issubclass(cls, sys.modules[NAME].Variable) and cls.__name__ != "_UnreadVariable"
