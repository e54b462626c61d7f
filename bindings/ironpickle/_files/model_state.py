"""The tensors of a live model, and loading into them.

A load writes into the tensors that `state_dict()` gives, which for most models are their own. But
some give copies, new ones or in a buffer that they fill again, and a write there is lost. To tell,
one bit of each tensor is flipped for a moment, and `state_dict()` is asked again: if the bit does
not show, that tensor is a copy. Copies are loaded, and then handed to the model's own loader.

A tensor on a GPU is saved from a copy on the CPU. It is loaded into one, and then written back.

JAX's arrays and Keras's variables cannot be written to. Their adapters get new arrays instead.
"""

import io
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.adapters import Remote
from ironpickle._base.errors import Error, SaveError, SchemaError
from ironpickle._reducing.session import Session

Choice = Callable[[str], bool]
Load = Callable[[dict[str, object]], Iterable[str]]

_REMEDY = "Use read_parameters, and give the model those values yourself."


def tensors_of(model: Any, only: Sequence[str]) -> dict[str, object]:
    """Those that `only` leaves out are among them, for their ties, unless they cannot be read."""
    if weights := adapters.weights_of(model):
        return weights.read()
    try:
        state = _state_of(model)
    except Error as error:
        raise SaveError(str(error)) from error
    tensors = _tensors_in(state, False, _chooser(only))
    return {name: _values_of(one) for name, one in tensors.items()}


def load_into(model: Any, only: Sequence[str], load: Load, changed: set[str] | None = None) -> Any:
    """`load` writes into the tensors that `only` chooses, and returns the names of any that it has
    passed over. With `changed`, it writes into those, and reads all. Returns the loaded model."""
    is_written = _chooser(only) if changed is None else changed.__contains__
    if not (weights := adapters.weights_of(model)):
        _load_in_place(model, _chooser(only), is_written, load, changed is not None)
        return model
    if changed is None:
        new = weights.blanks()  # Memory that `load` leaves alone costs nothing.
    else:
        new = {name: one.copy() if name in changed else one for name, one in weights.read().items()}
    left = set(load(dict(new)))
    return weights.replaced(
        {name: new[name] for name in filter(is_written, new) if name not in left}
    )


def _chooser(only: Sequence[str]) -> Choice:
    starts = tuple(f"{group}." for group in only) or ""
    return lambda name: f"{name}.".startswith(starts)


def _load_in_place(
    model: Any, is_needed: Choice, is_written: Choice, load: Load, reads: bool
) -> None:
    def look_again() -> dict[str, object]:
        return _tensors_in(_state_to_fill(model), True, is_needed)

    state = _state_to_fill(model)
    tensors = _tensors_in(state, True, is_needed)
    chosen = {name: one for name, one in tensors.items() if is_written(name)}
    copies = [] if type(model) is dict or not chosen else _copies_among(chosen, look_again)
    loader: Any = getattr(model, "load_state_dict", None) or getattr(model, "set_state_dict", None)
    if copies and loader is None:
        raise SchemaError(
            f"cannot load into this {type(model).__name__}: it gives a copy of {copies[0]!r}, and "
            f"has no load_state_dict. Nothing was changed. {_REMEDY}"
        )
    on_host = _values_of if reads else _blank_for
    left = set(load({name: on_host(one) for name, one in tensors.items()}))
    for name in chosen.keys() - left:
        if isinstance(one := chosen[name], Remote):
            one.write()
        adapters.note_write(state[name])
    if not copies:
        return
    loaded = _checksums(tensors, copies)
    loader(state)
    now = _checksums(look_again(), copies)
    if wrong := [name for name in copies if now.get(name) != loaded[name]]:
        raise SchemaError(
            f"cannot load into this {type(model).__name__}: after its own load_state_dict, "
            f"{wrong[0]!r} does not have the new values, though others may. {_REMEDY}"
        )


def _blank_for(tensor: object) -> object:
    return tensor.blank() if isinstance(tensor, Remote) else tensor


def _values_of(tensor: object) -> object:
    return tensor.read() if isinstance(tensor, Remote) else tensor


def _copies_among(
    tensors: Mapping[str, object], look_again: Callable[[], dict[str, object]]
) -> list[str]:
    places = {name: _first_byte(one) for name, one in tensors.items()}
    # Tied tensors have one first byte, so all are read before any is written.
    before = {name: int(place[0]) for name, place in places.items() if len(place)}
    try:
        for name, byte in before.items():
            places[name][0] = byte ^ 1
        again = look_again()
        return [
            name
            for name in tensors
            if name not in again
            or _first_byte(again[name]).tolist() != ([before[name] ^ 1] if name in before else [])
        ]
    finally:
        for name, byte in before.items():
            places[name][0] = byte


def _first_byte(tensor: object) -> Any:
    """A view of it, which is empty if the tensor is."""
    if isinstance(tensor, Remote):
        return tensor.first_byte()
    view = _native.writable_view(tensor)
    first: Any = (*[slice(1)] * view.ndim, ...)
    return view[first].reshape(-1).view(numpy.uint8)[:1]


def _checksums(tensors: Mapping[str, object], names: Iterable[str]) -> dict[str, int]:
    found = ((name, _values_of(tensors[name])) for name in names if name in tensors)
    views = ((name, _native.writable_view(one)) for name, one in found)
    return {name: zlib.crc32(view.ravel().view(numpy.uint8).data) for name, view in views}


def _state_of(model: Any) -> Mapping[str, Any]:
    state = model.state_dict() if hasattr(model, "state_dict") else model
    if not isinstance(state, Mapping):
        raise TypeError(
            f"expected a dict of tensors or a state_dict(), and got {type(model).__name__}."
        )
    return state if isinstance(state, dict) else dict(state)


def _state_to_fill(model: Any) -> Mapping[str, Any]:
    """A layer gives a read-only copy of a matrix that it cannot lend, and can load it again."""
    state = _state_of(model)
    if not _native.is_native(model):
        return state
    return {name: one.copy() if _is_native_copy(one) else one for name, one in state.items()}


def _is_native_copy(tensor: object) -> bool:
    base = tensor.base if isinstance(tensor, numpy.ndarray) else None
    return isinstance(base, _native.Storage) and base.is_copy


def _tensors_in(state: Mapping[str, Any], in_place: bool, is_needed: Choice) -> dict[str, object]:
    session, tensors = Session(io.BytesIO()), {}
    for name, one in state.items():
        try:
            tensors[name] = _checked(name, one, in_place, session)
        except (TypeError, SaveError):
            if is_needed(name):
                raise
    return tensors


def _checked(name: str, tensor: Any, in_place: bool, session: Session) -> object:
    """DLPack gives a framework's memory as it is, even if that does not hold the values."""
    if not isinstance(name, str) or not (hasattr(tensor, "shape") and hasattr(tensor, "dtype")):
        raise TypeError(
            f"{name!r} is not a named tensor, but a {type(tensor).__name__}. Leave it out with "
            "only, or use save and restore for nested state, such as an optimizer's."
        )
    if not adapters.reducer_for(type(tensor)):
        return tensor
    # Both refuse what has no values, and say why.
    if not (is_remote := bool(adapters.remote(tensor, session))):
        session.reduce(tensor)
    if "sparse" in str(getattr(tensor, "layout", "")).lower():
        raise TypeError(f"{name!r} is sparse. Leave it out with only, or use save and restore.")
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    is_lazy = hasattr(tensor, "is_neg") and (tensor.is_neg() or tensor.is_conj())
    if getattr(tensor, "is_meta", False) or (is_lazy and in_place):
        raise TypeError(
            f"{name!r} has no memory that holds its values. Give it some, or leave it out."
        )
    tensor = tensor.resolve_conj().resolve_neg() if is_lazy else tensor
    return ((is_remote or is_lazy) and adapters.remote(tensor, session)) or tensor
