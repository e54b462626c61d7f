"""Parameters by name, without the model's classes."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy
from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base import secret_keys
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._files import model_state
from ironpickle._files.saving import StrPath

T = TypeVar("T")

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
    """Saves a mapping of tensors, the `state_dict()` of a model, or a JAX pytree.

    `only` names parameters or the layers that hold them. `prefix` goes before their names. Floating
    tensors are rounded to `dtype`, and one that overflows it is refused. With `separate`, the path
    is a folder with one file for each, and they are all replaced in one step.
    """
    options = _options(only, prefix, dtype, separate)
    _native.save_parameters(
        model_state.tensors_of(model), path, options, _native.SaveOptions(sign, overwrite)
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
    model: T,
    path: StrPath,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    mmap: bool = False,
) -> T:
    """Copies what `read_parameters` gives into a live model, widening floats if they need it.

    It returns the model. For a JAX pytree that cannot change, that is a new one.
    Missing, unexpected and mismatched names are one SchemaError, before anything changes.
    """
    groups = _names(only)
    options = _options(groups or None, prefix, dtype, mmap=mmap)
    starts = tuple(f"{group}." for group in groups) or ""
    loaded: T = model_state.load_into(
        model,
        lambda name: f"{name}.".startswith(starts),
        lambda tensors: _native.load_parameters(tensors, path, options),
    )
    return loaded


def _names(only: Iterable[str] | None) -> list[str]:
    names = [only] if isinstance(only, str) else list(only or ())
    if only is not None and not names:
        raise ValueError("only is empty. Name some parameters, or pass None for all.")
    return names


def _options(
    only: Iterable[str] | None, prefix: str, dtype: Any, separate: bool = False, mmap: bool = False
) -> _native.ParameterOptions:
    return _native.ParameterOptions(
        _names(only), prefix.removesuffix("."), _float_name(dtype), separate, mmap
    )


def _float_name(dtype: Any) -> str:
    if dtype is None:
        return ""
    is_numpys = isinstance(dtype, type | numpy.dtype)
    name = numpy.dtype(dtype).name if is_numpys else str(dtype).rpartition(".")[2].lower()
    if _FLOATS.get(name, name) not in _FLOATS.values():
        raise ValueError(f"cannot cast to {name!r}. Use one of {', '.join(_FLOATS.values())}.")
    return _FLOATS.get(name, name)
