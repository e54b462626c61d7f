"""cloudpickle's interface for writing: `dumps`, `dump` and `Pickler`. Also `wrap`."""

import operator
import pickle
from typing import IO, Any, SupportsIndex, TypeVar, cast

import cloudpickle

from ironpickle._base.errors import SaveError
from ironpickle._base.stored_names import public
from ironpickle._messages import requirements, unpickler, writer
from ironpickle._messages.hosted import Hosted, write_all
from ironpickle._messages.writer import BufferCallback
from ironpickle._reducing.destination import USUAL, Destination
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

T = TypeVar("T")

DEFAULT_PROTOCOL = pickle.HIGHEST_PROTOCOL


@public
def dumps(
    obj: object, protocol: int | None = None, buffer_callback: BufferCallback | None = None
) -> bytes:
    """Like `cloudpickle.dumps`, and native objects travel too, with their plugins.

    The result is an ordinary pickle, so loading it runs code. With `buffer_callback`, tensors are
    given to it as buffers that alias their memory. A SaveError has the path to its cause.
    """
    if protocol is None and buffer_callback is None:
        session = writer.write(obj, USUAL)
    else:
        session = _write(obj, protocol, buffer_callback)
    # The flags come first, to save a method call when the value has only built-in types.
    if session.is_open or session.buffers:
        if session.needs_container():
            return writer.as_pickle(session, buffer_callback)
        if session.begun:
            requirements.add_to_bare(session)
    return session.file.take_checked()


@public
def dump(
    obj: object,
    file: IO[bytes],
    protocol: int | None = None,
    buffer_callback: BufferCallback | None = None,
) -> None:
    """Writes `dumps(obj)` to a binary file. If that fails, nothing is written."""
    session = _write(obj, protocol, buffer_callback)
    if session.needs_container():
        parts = writer.as_parts(session, buffer_callback)
    else:
        parts = writer.as_bare_parts(session)
    for part in parts:
        write_all(file, part)


def _write(obj: object, protocol: int | None, buffer_callback: BufferCallback | None) -> Session:
    protocol = DEFAULT_PROTOCOL if protocol is None or protocol < 0 else protocol
    if protocol == DEFAULT_PROTOCOL and buffer_callback is None:
        return writer.write(obj, USUAL)
    return writer.write(obj, Destination(protocol, buffer_callback is not None))


@public
class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Like `cloudpickle.Pickler`. A subclass may have its own `reducer_override`, `persistent_id`
    and `dispatch_table`. As there, a later `dump` refers to the objects of the earlier ones.
    """

    def __init__(
        self,
        file: IO[bytes],
        protocol: int | None = None,
        buffer_callback: BufferCallback | None = None,
    ) -> None:
        super().__init__(file, protocol, buffer_callback)
        self._ironpickle = Hosted(file, self.proto, buffer_callback, Pickler.reducer_override)

    def dump(self, obj: object) -> None:
        """Writes the value to the file. If that fails, nothing is written."""
        if not hasattr(self, "_ironpickle"):
            raise SaveError("cannot save with this Pickler: call Pickler.__init__ in its own.")
        self._ironpickle.dump(self, obj)

    def reducer_override(self, obj: object) -> Any:
        """ironpickle's reduction of the object, which a subclass's override may fall back on."""
        return self._ironpickle.reduce(obj)


CloudPickler = Pickler


class _Wrapped:
    def __init__(self, obj: Any) -> None:
        self.obj = obj

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        session = writer.write(self.obj, Destination(out_of_band=operator.index(protocol) >= 5))
        return unpickler.load_call, writer.as_call(session)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """An executor may check that its task can be called, or may run it without sending it."""
        return self.obj(*args, **keywords)

    def __repr__(self) -> str:
        return f"ironpickle.wrap({self.obj!r})"


@reducer(_Wrapped)
def _reduce_wrapped(wrapped: _Wrapped, session: Session) -> Any:
    """Under a host it is a message of its own, so that the host's reducers do not apply."""
    return NotImplemented if session.destination.host else (operator.getitem, ([wrapped.obj], 0))


@public
def wrap(obj: T) -> T:
    """A value that any pickler can send, and that arrives as `obj`, as it is when it is sent."""
    return cast(T, _Wrapped(obj))
