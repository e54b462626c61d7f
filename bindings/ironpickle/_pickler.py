"""cloudpickle's interface for writing: `dumps`, `dump` and `Pickler`. Also `wrap`."""

import operator
import pickle
from typing import IO, Any, SupportsIndex, TypeVar, cast

import cloudpickle

from ironpickle import _kinds, _message, _rebuild
from ironpickle._hosted import Hosted, write_all
from ironpickle._message import BufferCallback

T = TypeVar("T")

DEFAULT_PROTOCOL = pickle.HIGHEST_PROTOCOL


def dumps(
    obj: object, protocol: int | None = None, buffer_callback: BufferCallback | None = None
) -> bytes:
    """Like `cloudpickle.dumps`, and native objects travel too, with their plugins.

    The result is an ordinary pickle, so loading it runs code. With `buffer_callback`, tensors are
    given to it as buffers that alias their memory. A SaveError has the path to its cause.
    """
    if protocol is None or protocol < 0:
        protocol = DEFAULT_PROTOCOL
    session = _message.write(obj, protocol, buffer_callback is not None)
    # The first test spares built-in values a call, which a tiny one would feel.
    if (session.begun or session.buffers) and _message.needs_container(session):
        return _message.as_pickle(session, buffer_callback)
    return session.file.getvalue()


def dump(
    obj: object,
    file: IO[bytes],
    protocol: int | None = None,
    buffer_callback: BufferCallback | None = None,
) -> None:
    """Writes `dumps(obj)` to a binary file. If that fails, nothing is written."""
    write_all(file, dumps(obj, protocol, buffer_callback))


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Like `cloudpickle.Pickler`. A subclass may have its own `reducer_override`, `persistent_id`
    and `dispatch_table`. Each `dump` writes a whole message, which shares nothing with the others.
    """

    __module__ = "ironpickle"

    def __init__(
        self,
        file: IO[bytes],
        protocol: int | None = None,
        buffer_callback: BufferCallback | None = None,
    ) -> None:
        super().__init__(file, protocol, buffer_callback)
        self._ironpickle = Hosted(file, self.proto, buffer_callback, Pickler.reducer_override)

    def dump(self, obj: object) -> None:
        self._ironpickle.dump(self, obj)

    def reducer_override(self, obj: object) -> Any:
        return self._ironpickle.reduce(obj)


class _Wrapped:
    def __init__(self, obj: Any) -> None:
        self.obj = obj

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        session = _message.write(self.obj, DEFAULT_PROTOCOL, operator.index(protocol) >= 5)
        return _rebuild.load, _message.as_call(session)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """An executor may check that its task can be called, or may run it without sending it."""
        return self.obj(*args, **keywords)

    def __repr__(self) -> str:
        return f"ironpickle.wrap({self.obj!r})"


_kinds.reducers[_Wrapped] = lambda wrapped, session: (operator.getitem, ([wrapped.obj], 0))


def wrap(obj: T) -> T:
    """A value that any pickler can send, and that arrives as `obj`, as it is when it is sent."""
    return cast(T, _Wrapped(obj))
