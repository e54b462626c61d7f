"""Does the `dump` of a pickler object, with all that its class has customised."""

import dataclasses
import io
import pickle
import types
from collections.abc import Container, Sequence
from typing import IO, Any

import cloudpickle

from ironpickle import _message, _rebuild
from ironpickle._envelope import Call
from ironpickle._message import BufferCallback
from ironpickle._session import Session


def write_all(file: IO[bytes], data: bytes) -> None:
    """An unbuffered file may take only part of a large write."""
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    rest = memoryview(data)
    while rest:
        if not (written := file.write(rest)):
            raise BlockingIOError("the file takes no more for now. Pass one that blocks.")
        rest = rest[written:]


@dataclasses.dataclass
class _Persistent:
    identifier: object


class _PersistentIds:
    """Asks the host once about each object, however many passes there are."""

    def __init__(self, host: Any) -> None:
        identify = getattr(host, "persistent_id", None)
        self.identify = None if isinstance(identify, types.BuiltinMethodType) else identify
        self._answers: dict[int, tuple[object, object]] = {}
        # Inside a container, a position in this list stands for each.
        self.hoisted: list[_Persistent] | None = None

    def __call__(self, obj: object) -> object:
        if id(obj) not in self._answers:
            if self.identify is None or (identifier := self.identify(obj)) is None:
                return None
            self._answers[id(obj)] = obj, identifier
        if self.hoisted is None:
            return self._answers[id(obj)][1]
        self.hoisted.append(_Persistent(self._answers[id(obj)][1]))
        return str(len(self.hoisted) - 1)

    def are_used(self) -> bool:
        return bool(self._answers)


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
        shared_main: Container[str] = frozenset(),
    ) -> None:
        """`first` goes in the message if that has a container. `needs_first` gives it one."""
        ids = _PersistentIds(host)
        session = self._write(host, obj, ids, shared_main)
        # A second bare pickle would misread the memo of an unpickler that has read the first.
        if not (needs_first or self.has_written or _message.needs_container(session)):
            data = session.file.getvalue()
        elif ids.are_used():
            ids.hoisted = []
            data = self._with_persistent_ids(
                self._write(host, obj, ids, shared_main), first, ids.hoisted
            )
        else:
            data = _message.as_pickle(session, self.buffer_callback, first)
        write_all(self.file, data)
        self.has_written = True

    def _write(
        self, host: Any, obj: object, ids: _PersistentIds, shared_main: Container[str]
    ) -> Session:
        def prepare(session: Any) -> object:
            self.session = session
            session.shared_main = shared_main
            _customise(session, host, self.usual_override)
            if ids.identify is not None:
                session.persistent_id, session.has_persistent_ids = ids, True
            return obj

        try:
            return _message.write(obj, self.protocol, self.buffer_callback is not None, prepare)
        finally:
            getattr(self.session, "__dict__", {}).pop("reducer_override", None)
            self.session = None

    def _with_persistent_ids(
        self, session: Session, first: Sequence[Call], persistent: list[_Persistent]
    ) -> bytes:
        file = io.BytesIO()
        outer = _Outer(file, self.protocol, self.buffer_callback)
        outer.fast = True
        _DUMP(outer, Call(_rebuild.load_with, persistent, *_message.as_call(session, first)))
        return file.getvalue()


def _customise(session: Any, host: Any, usual_override: object) -> None:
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


def _dispatch_table_of(host: Any) -> Any:
    """loky sets the C field, which a class attribute of that name hides."""
    own = vars(host).get("dispatch_table")
    try:
        return own if own is not None else vars(pickle.Pickler)["dispatch_table"].__get__(host)
    except AttributeError:
        return None
