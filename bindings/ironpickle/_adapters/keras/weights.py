"""A model's weights by name, for the parameter functions. They are the same on every backend.

Keras numbers the layers that have no name through the whole process, so two equal models would
differ. Here those are numbered within their owner: "dense.kernel", "dense_1.kernel".
"""

import collections
import re
from collections.abc import Iterator
from typing import Any

import keras
import numpy
from numpy.typing import NDArray

from ironpickle._adapters.keras import names
from ironpickle._base import adapters
from ironpickle._base.adapters import Weights


def weights_of(model: Any) -> Weights | None:
    return _Variables(model) if isinstance(model, keras.Layer) else None


class _Variables(Weights):
    def __init__(self, model: Any) -> None:
        self._model = model
        self._variables = dict(_variables_in(model, "", set()))
        if not (model.built or self._variables):
            raise TypeError(
                f"this {type(model).__name__} has no weights yet. Build it, or call it once."
            )

    def read(self) -> dict[str, NDArray[Any]]:
        return {name: _values_of(one) for name, one in self._variables.items()}

    def blanks(self) -> dict[str, NDArray[Any]]:
        return {name: numpy.empty(one.shape, one.dtype) for name, one in self._variables.items()}

    def replaced(self, values: dict[str, NDArray[Any]]) -> Any:
        for name, new in values.items():
            self._variables[name].assign(new)
        self._finish({id(self._variables[name]) for name in values})
        return self._model

    def _finish(self, changed: set[int]) -> None:
        """A `Normalization` computes with constants that it makes from its weights."""
        for layer in self._model._flatten_layers():
            if hasattr(layer, "finalize_state") and not changed.isdisjoint(map(id, layer.weights)):
                layer.finalize_state()
                for name in ("train_function", "test_function", "predict_function"):
                    if getattr(self._model, name, None) is not None:  # It has the old ones.
                        setattr(self._model, name, None)


class _Buffer:
    """One of a wrapped torch module's, for which Keras has no variable."""

    def __init__(self, tensor: Any) -> None:
        self._value, self.shape = tensor, tuple(tensor.shape)
        self.dtype = keras.backend.standardize_dtype(tensor.dtype)

    def assign(self, values: NDArray[Any]) -> None:
        self._value.copy_(keras.ops.convert_to_tensor(values, self.dtype))


def _values_of(variable: Any) -> NDArray[Any]:
    """The backend's adapter makes no copy where it can."""
    if variable._value is None:
        raise TypeError(
            f"the variable {variable.path!r} has no value now. During fit, take the model from a "
            "callback's self.model."
        )
    values = adapters.values_of(variable._value)
    return numpy.asarray(variable.numpy() if values is None else values)


def _variables_in(layer: Any, lead: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Each once, as in `layer.weights`. Freezing one moves it to another list, so the order of
    those lists must not count."""
    attributes = names.attribute_names(layer)
    own = sorted([*layer._trainable_variables, *layer._non_trainable_variables], key=_serial_of)
    counts: collections.Counter[str] = collections.Counter()
    for one in (*own, *layer._layers):
        if id(one) in seen:
            continue
        seen.add(id(one))
        stem = name = attributes.get(id(one)) or _stem_of(one)
        while counts[name]:
            name = f"{stem}_{counts[stem]}"
            counts[stem] += 1
        counts[name] += 1
        if isinstance(one, keras.Layer):
            yield from _variables_in(one, f"{lead}{name}.", seen)
        else:
            yield lead + name, one
    if isinstance(layer, keras.layers.TorchModuleWrapper):
        saved = layer.module.state_dict()
        for name, buffer in layer.module.named_buffers():
            if name in saved:
                yield f"{lead}module.{name}", _Buffer(buffer)


def _split_name(obj: Any) -> tuple[str, int]:
    """A name that Keras has made up is that of the class, and a serial number."""
    stem, serial = re.findall(r"(?s)^(.*?)(?:_(\d+))?$", obj.name)[0]
    is_made_up = stem.replace("_", "") == type(obj).__name__.replace("_", "").lower()
    return (stem, int(serial or 0)) if is_made_up else (obj.name, 0)


def _stem_of(obj: Any) -> str:
    return _split_name(obj)[0]


def _serial_of(obj: Any) -> int:
    return _split_name(obj)[1]
