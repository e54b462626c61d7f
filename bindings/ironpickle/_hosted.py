"""Does the `dump` of a pickler object, with all that its class has customised."""

import dataclasses
import io
import pickle
import types
from collections.abc import Sequence, Set
from typing import IO, Any

import cloudpickle

from ironpickle import _message, _rebuild
from ironpickle._envelope import Call
from ironpickle._message import BufferCallback
from ironpickle._session import Session


def write_all(file: IO[bytes], data: bytes) -> None:
    """An unbuffered file may take only part of a large write."""
    rest: Any = data
    while isinstance(written := file.write(rest), int) and written < len(rest):
        rest = memoryview(rest)[written:]


@dataclasses.dataclass
class _Persistent:
    identifier: object


class _Outer(cloudpickle.Pickler):  # type: ignore[misc]
    """Persistent ids must be in the outermost pickle, where the user's unpickler sees them."""

    def persistent_id(self, obj: object) -> object:
        return obj.identifier if type(obj) is _Persistent else None


_DUMP = pickle.Pickler.dump


@dataclasses.dataclass
class Hosted:
    file: IO[bytes]
    protocol: int
    buffer_callback: BufferCallback | None
    # The `reducer_override` that the host has if no subclass has replaced it.
    usual_override: object
    session: Session | None = None
    has_written: bool = False

    def __post_init__(self) -> None:
        if self.protocol < 0:
            self.protocol = pickle.HIGHEST_PROTOCOL

    def reduce(self, obj: object) -> Any:
        return self.session.reduce(obj) if self.session is not None else NotImplemented

    def dump(
        self,
        host: Any,
        obj: object,
        first: Sequence[Call] = (),
        needs_first: bool = False,
        shared_main: Set[str] = frozenset(),
    ) -> None:
        """`first` goes in the message if that has a container. `needs_first` gives it one."""
        persistent: list[_Persistent] = []

        def prepare(session: Session) -> object:
            self.session = session
            session.shared_main = shared_main
            _customise(session, host, self.usual_override, persistent)
            return obj

        try:
            session = _message.write(obj, self.protocol, self.buffer_callback is not None, prepare)
        finally:
            for name in ("reducer_override", "persistent_id"):
                getattr(self.session, "__dict__", {}).pop(name, None)
            self.session = None
        if persistent:
            data = self._with_persistent_ids(session, first, persistent)
        elif needs_first or self.has_written or _message.needs_container(session):
            # A second bare pickle would misread the memo of an unpickler that has read the first.
            data = _message.as_pickle(session, self.buffer_callback, first)
        else:
            data = session.file.getvalue()
        write_all(self.file, data)
        self.has_written = True

    def _with_persistent_ids(
        self, session: Session, first: Sequence[Call], persistent: list[_Persistent]
    ) -> bytes:
        file = io.BytesIO()
        outer = _Outer(file, self.protocol, self.buffer_callback)
        outer.fast = True
        _DUMP(outer, Call(_rebuild.load_with, persistent, *_message.as_call(session, first)))
        return file.getvalue()


def _customise(
    session: Any, host: Any, usual_override: object, persistent: list[_Persistent]
) -> None:
    session.table = _dispatch_table_of(host)
    override = getattr(host, "reducer_override", None)
    if override is not None and getattr(override, "__func__", override) is not usual_override:

        def reducer_override(obj: object) -> Any:
            reduced = override(obj)
            is_definition = issubclass(type(obj), type | types.FunctionType)
            return (
                session.reduce(obj) if reduced is NotImplemented and not is_definition else reduced
            )

        session.reducer_override = reducer_override

    identify = getattr(host, "persistent_id", None)
    if identify is not None and not isinstance(identify, types.BuiltinMethodType):
        persistent.clear()

        def persistent_id(obj: object) -> object:
            if (identifier := identify(obj)) is None:
                return None
            persistent.append(_Persistent(identifier))
            return str(len(persistent) - 1)

        session.persistent_id = persistent_id


def _dispatch_table_of(host: Any) -> Any:
    """loky sets the C field, which a class attribute of that name hides."""
    own = vars(host).get("dispatch_table")
    try:
        return own if own is not None else vars(pickle.Pickler)["dispatch_table"].__get__(host)
    except AttributeError:
        return None
