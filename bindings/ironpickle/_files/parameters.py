"""Parameters by name, without the model's classes."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack, overload

import numpy
from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base import secret_keys
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.progress import Progress, Report, reporting
from ironpickle._base.stored_names import public
from ironpickle._files import background as in_background
from ironpickle._files import locations, model_state
from ironpickle._files.locations import LocalPath, StorageOptions, StrPath, Target
from ironpickle._files.saving import Order

T = TypeVar("T")

_FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


class _Names(NamedTuple):
    missing: list[str]
    unexpected: list[str]


@public
class Unmatched(_Names):
    """What `load_parameters(strict=False)` has passed over: `missing` from the file, and
    `unexpected` in it. `model` is the loaded model, and does not travel with these."""

    model: Any = None

    def __getstate__(self) -> None:
        return None


class _LoadOptions(TypedDict, total=False):
    """For the overloads, which tell what a load returns."""

    only: Iterable[str] | None
    prefix: str
    dtype: object
    mmap: bool
    storage_options: StorageOptions
    progress: Progress


@public
@secret_keys.refused(SaveError)
def save_parameters(
    model: object,
    path: Target,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    separate: bool = False,
    sign: StrPath | None = None,
    overwrite: bool = True,
    background: bool = False,
    storage_options: StorageOptions = None,
    progress: Progress = None,
) -> Future[None] | None:
    """Saves a mapping of tensors, the `state_dict()` of a model, a Keras model or a JAX pytree.

    `only` names parameters or the layers that hold them. `prefix` goes before their names. Floating
    tensors are rounded to `dtype`, and one that overflows it is refused. With `separate`, the path
    is a local folder with one file for each, and they are all replaced in one step. The other
    options are those of `save`.
    """
    order = Order.of(path, sign, overwrite, background, storage_options, progress)
    groups, folder = names_in(only), order.location
    options, tensors = _options(groups, prefix, dtype), model_state.tensors_of(model, groups)
    if not separate:
        return order.write(_native.seal_parameters(tensors, options, order.options))
    if background or not isinstance(folder, LocalPath):
        raise SaveError(
            f"cannot save {folder.name!r} with separate: that replaces a local folder, and waits "
            "for it. Leave it out for a URL, a file object or the background."
        )
    in_background.wait_for(folder)
    with reporting(progress, folder.label("saving")) as report:
        _native.save_separately(tensors, folder.path, options, order.options, report)
    return None


@public
@secret_keys.refused(LoadError)
def read_parameters(
    path: Target,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    mmap: bool = False,
    storage_options: StorageOptions = None,
    progress: Progress = None,
) -> dict[str, NDArray[Any]]:
    """The tensors under `prefix` in any archive, or in a local folder of them. It runs no code."""
    options = _options(names_in(only), prefix, dtype, mmap)
    with _reading(path, mmap, storage_options, progress) as (source, report):
        return _native.read_parameters(source, options, report)


@overload
def load_parameters(
    model: T, path: Target, *, strict: Literal[True] = True, **options: Unpack[_LoadOptions]
) -> T: ...
@overload
def load_parameters(
    model: object, path: Target, *, strict: Literal[False], **options: Unpack[_LoadOptions]
) -> Unmatched: ...
@overload
def load_parameters(
    model: T, path: Target, *, strict: bool, **options: Unpack[_LoadOptions]
) -> T | Unmatched: ...
@public
@secret_keys.refused(LoadError)
def load_parameters(
    model: Any,
    path: Target,
    *,
    only: Iterable[str] | None = None,
    prefix: str = "",
    dtype: object = None,
    mmap: bool = False,
    strict: bool = True,
    storage_options: StorageOptions = None,
    progress: Progress = None,
) -> Any:
    """Copies what `read_parameters` gives into a live model, widening floats if they need it.

    It returns the model. For a JAX pytree that cannot change, that is a new one.
    Missing, unexpected and mismatched names are one SchemaError, before anything changes. With
    `strict=False` only mismatched ones are, and it returns the others as `Unmatched`.
    """
    groups = names_in(only)
    options = _options(groups, prefix, dtype, mmap)
    unmatched = Unmatched([], [])

    def load(tensors: dict[str, object]) -> list[str]:
        with _reading(path, mmap, storage_options, progress) as (source, report):
            found = _native.load_parameters(tensors, source, options, bool(strict), report)
        unmatched.missing[:], unmatched.unexpected[:] = found
        return unmatched.missing

    unmatched.model = model_state.load_into(model, groups, load)
    return unmatched.model if strict else unmatched


@contextlib.contextmanager
def _reading(
    path: Target, mmap: bool, storage_options: StorageOptions, progress: Progress
) -> Iterator[tuple[StrPath | _native.Archive, Report]]:
    """A local path stays one, since it may be a folder."""
    location = locations.of(path, storage_options, LoadError)
    in_background.wait_for(location)
    with reporting(progress, location.label("loading")) as report:
        if isinstance(location, LocalPath):
            yield location.path, report
        else:
            with contextlib.closing(location.open(mmap)) as opened:
                yield opened.archive, report


def names_in(only: Iterable[str] | None) -> list[str]:
    names = [only] if isinstance(only, str) else list(only or ())
    if only is not None and not names:
        raise ValueError("only is empty. Name some parameters, or pass None for all.")
    return names


def _options(
    only: list[str], prefix: str, dtype: Any, mmap: bool = False
) -> _native.ParameterOptions:
    return _native.ParameterOptions(only, prefix.removesuffix("."), _float_name(dtype), mmap)


def _float_name(dtype: Any) -> str:
    if dtype is None:
        return ""
    is_numpys = isinstance(dtype, type | numpy.dtype)
    name = numpy.dtype(dtype).name if is_numpys else str(dtype).rpartition(".")[2].lower()
    if _FLOATS.get(name, name) not in _FLOATS.values():
        raise ValueError(f"cannot cast to {name!r}. Use one of {', '.join(_FLOATS.values())}.")
    return _FLOATS.get(name, name)
