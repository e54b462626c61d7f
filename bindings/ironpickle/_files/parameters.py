"""Parameters by name, without the model's classes."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy
from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base import adapters, secret_keys
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._files.saving import StrPath
from ironpickle._reducing.session import Session

_FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


@secret_keys.refused(SaveError)
def save_parameters(
    model: object,
    path: StrPath,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    separate: bool = False,
    sign: StrPath | None = None,
    overwrite: bool = True,
) -> None:
    """Saves a mapping of tensors, or the `state_dict()` of a model.

    `only` names parameters or the layers that hold them. `prefix` goes before their names. Floating
    tensors are rounded to `dtype`. With `separate`, the path is a folder with one file for each.
    """
    options = _options(only, prefix, dtype, separate)
    _native.save_parameters(
        _tensors_of(model, False), path, options, _native.SaveOptions(sign, overwrite)
    )


@secret_keys.refused(LoadError)
def read_parameters(
    path: StrPath,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    mmap: bool = False,
) -> dict[str, NDArray[Any]]:
    """The tensors under `prefix` in any archive, or in a folder of them. It runs no code."""
    return _native.read_parameters(path, _options(only, prefix, dtype, mmap=mmap))


@secret_keys.refused(LoadError)
def load_parameters(
    model: object,
    path: StrPath,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    mmap: bool = False,
) -> None:
    """Copies what `read_parameters` gives into a live model, widening floats if they need it.

    Missing, unexpected and mismatched names are one SchemaError, before anything changes.
    """
    _native.load_parameters(
        _tensors_of(model, True), path, _options(only, prefix, dtype, mmap=mmap)
    )


def _tensors_of(model: Any, in_place: bool) -> dict[str, object]:
    state = model.state_dict() if hasattr(model, "state_dict") else model
    if not isinstance(state, Mapping):
        raise TypeError(
            f"expected a dict of tensors or a state_dict(), and got {type(model).__name__}."
        )
    for name, value in state.items():
        if not isinstance(name, str) or not (hasattr(value, "shape") and hasattr(value, "dtype")):
            raise TypeError(
                f"{name!r} is not a named tensor, but a {type(value).__name__}. Use save and "
                "restore for nested state, such as an optimizer's."
            )
    return {name: _checked(name, one, in_place) for name, one in state.items()}


def _checked(name: str, tensor: Any, in_place: bool) -> object:
    """DLPack gives a framework's memory as it is, even if that does not hold the values."""
    if not adapters.reducer_for(type(tensor)):
        return tensor
    Session(io.BytesIO()).reduce(tensor)  # Its adapter refuses what has no values, and says why.
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    is_lazy = hasattr(tensor, "is_neg") and (tensor.is_neg() or tensor.is_conj())
    if getattr(tensor, "is_meta", False) or (is_lazy and in_place):
        raise TypeError(
            f"{name!r} has no memory that holds its values. Give it some, or leave it out."
        )
    return tensor.resolve_conj().resolve_neg() if is_lazy else tensor


def _options(
    only: Iterable[str] | None, prefix: str, dtype: Any, separate: bool = False, mmap: bool = False
) -> _native.ParameterOptions:
    names = [only] if isinstance(only, str) else list(only or ())
    if only is not None and not names:
        raise ValueError("only is empty. Name some parameters, or pass None for all.")
    return _native.ParameterOptions(
        names, prefix.removesuffix("."), _float_name(dtype), separate, mmap
    )


def _float_name(dtype: Any) -> str:
    if dtype is None:
        return ""
    is_numpys = isinstance(dtype, type | numpy.dtype)
    name = numpy.dtype(dtype).name if is_numpys else str(dtype).rpartition(".")[2].lower()
    if _FLOATS.get(name, name) not in _FLOATS.values():
        raise ValueError(f"cannot cast to {name!r}. Use one of {', '.join(_FLOATS.values())}.")
    return _FLOATS.get(name, name)
