"""The bytes around a container that make it an ordinary pickle. docs/format.md describes them."""

import pickle
from collections.abc import Callable
from typing import Any

from ironpickle._base.errors import CorruptError, IncompatibleError


class Call:
    """Pickles as a call, which the loader then makes."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._reduced = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def _text(word: bytes) -> bytes:
    return pickle.SHORT_BINUNICODE + bytes([len(word)]) + word


# `_rebuild.load(container)`, by hand: pickling a finished container would copy it again.
CALL = _text(b"ironpickle._rebuild") + _text(b"load") + pickle.STACK_GLOBAL + pickle.BINBYTES8
SUFFIX = pickle.TUPLE1 + pickle.REDUCE + pickle.STOP
CONTAINER_MAGIC = b"\x89IPK"
CONNECTION_MAGIC = b"\x89IPC"
# How the text of a bare pickle's checksum begins: see `messages/checksum_line.hpp`.
_CHECKSUM_MARK = rb"\u0023 "
_SIZE_AT = 2 + len(CALL)
_CONTAINER_AT = _SIZE_AT + 8
# How much larger than its container a message is.
OVERHEAD = _CONTAINER_AT + len(SUFFIX)


def prefix(protocol: int) -> bytes:
    """What comes before the container's size, for protocol 4 or 5."""
    return pickle.PROTO + bytes([protocol]) + CALL


_PREFIXES = prefix(4), prefix(5)


def container_in(data: Any) -> memoryview | None:
    """The container, if the data has the form above."""
    view = memoryview(data)
    if not view.c_contiguous or view.nbytes < _SIZE_AT:
        return None
    view = view.cast("B")
    if view[2:_SIZE_AT] != CALL:
        return None
    end = _CONTAINER_AT + int.from_bytes(view[_SIZE_AT:_CONTAINER_AT], "little")
    if view[:_SIZE_AT] not in _PREFIXES or view[end : end + len(SUFFIX)] != SUFFIX:
        raise _damaged()
    return view[_CONTAINER_AT:end]


def _damaged() -> CorruptError:
    return CorruptError("the data is damaged or cut short. Get it again from where it was saved.")


def refuse_damaged_start(data: Any) -> None:
    """For data that has failed to load: had it a checksum, behind opcodes that are now others?"""
    opcodes, mark, _ = bytes(memoryview(data)[:10]).partition(_CHECKSUM_MARK)
    is_intact = opcodes[-1:] == pickle.UNICODE and opcodes[:-2] in (b"", pickle.PROTO)
    if mark and len(opcodes) in (1, 3) and not is_intact:
        raise _damaged()


def refuse_other_kinds(data: Any) -> None:
    """For data that is no pickle."""
    start = bytes(memoryview(data)[:4])
    if start == CONNECTION_MAGIC:
        raise IncompatibleError("an Encoder wrote this message. Load it with a Decoder.")
    if start == b"\x89IPW":
        raise IncompatibleError(
            "this is a weight update. Load it with a Decoder's load_parameters."
        )
    if start == CONTAINER_MAGIC:
        raise IncompatibleError(
            "this is an archive, or a message from C++. Pass the path of its file to restore."
        )
