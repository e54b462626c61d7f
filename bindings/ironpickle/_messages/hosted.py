"""The `dump` of a host: a pickler object of the user's, or one of an engine that `install` patched.

The host's own C pickler is never used. A `Session` writes the value, and is given what the host has
customised: its `dispatch_table`, its `reducer_override` and its `persistent_id`.
"""

import dataclasses
import io
import pickle
import sys
import types
from collections.abc import Callable, Container, Sequence
from typing import IO, Any, Protocol

import cloudpickle

from ironpickle import _native
from ironpickle._base.envelope import Call
from ironpickle._messages import unpickler, writer
from ironpickle._messages.host_table import HostTable
from ironpickle._messages.memo import Memo
from ironpickle._messages.writer import BufferCallback
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.manifest import Manifest
from ironpickle._reducing.output import Output
from ironpickle._reducing.session import Session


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


class Main(Protocol):
    """What the receiver may have in its `__main__`. It contains the names that it surely has."""

    def __contains__(self, name: object) -> bool: ...
    def begin_pass(self) -> None: ...
    def reduce(self, obj: object, session: Session) -> Any: ...
    def leave_out_cause_of(self, error: Exception) -> bool: ...
    def deliver(self, write: Callable[[], list[bytes]]) -> list[bytes]: ...


class _Dump:
    """One `dump` of a host, through all of its passes."""

    def __init__(self, host: Any, hosted: "Hosted", main: Main | None, memo: Memo | None) -> None:
        self.batches = hosted.batches
        # A second bare pickle would misread the memo of an unpickler that has read the first.
        self.wants_container = hosted.has_written or (memo is not None and memo.is_primed())
        self._memo = memo if self.wants_container else None
        self.table = _dispatch_table_of(host)
        self._tensors = (
            self.table if self.table is not None and self.table.may_claim_tensors() else None
        )
        self._main = main
        self.shared_main: Container[str] = () if main is None else main
        self.session: Any = None
        override = getattr(host, "reducer_override", None)
        is_usual = getattr(override, "__func__", override) is hosted.usual_override
        self._override = None if is_usual else override
        self._identify = writer.identifier_of(host)
        # Ray Client's persistent ids stand only for its own handles.
        is_rays = type(host).__module__.startswith("ray.util.client.")
        self.has_persistent_ids = self._identify is not None and not is_rays
        # By id: each object that has a persistent id, and that. The host is asked only once.
        self._answers: dict[int, tuple[object, object]] = {}
        # Inside a container, a position in this list stands for each persistent id, and for each
        # object of an earlier dump.
        self.moved_out: list[object] | None = [] if self._memo else None

    def write(self, obj: object, destination: Destination) -> Session:
        while True:
            try:
                return writer.write(obj, destination)
            except Exception as error:
                if self._main is None or not self._main.leave_out_cause_of(error):
                    raise

    def begin_pass(self, session: Any, obj: object) -> object:
        # Also after a failed pass, the host's reducers must not be called again.
        session.earlier, self.session = self.session, session
        if self._override is not None:
            session.override, session.overrides_all = self._ask_host, True
        elif self._main is not None or self._tensors is not None:
            session.override = self.reduce
        if self._identify is not None or self._memo is not None:
            session.persistent_id = self._persistent_id
        if self._memo is not None:
            self._memo.begin_pass(session)
        if self._main is not None:
            self._main.begin_pass()
        if self.moved_out:
            self.moved_out.clear()
        return obj

    def needs_another_pass(self, session: Session) -> bool:
        self.wants_container |= session.needs_container()
        if self.wants_container and self._answers and self.moved_out is None:
            self.moved_out = []
            return True
        return False

    def reduce(self, obj: object) -> Any:
        """What the host's `reducer_override` does, unless a subclass has replaced it."""
        session = self.session
        if self._tensors is not None and (theirs := self._tensors.reducer_for(obj)):
            if not session.begun:
                session.begin()
            return session.once(theirs, obj)
        return session.reduce(obj) if self._main is None else self._main.reduce(obj, session)

    def _ask_host(self, obj: object) -> Any:
        reduced = self._override(obj)  # type: ignore[misc]
        if reduced is NotImplemented and not issubclass(type(obj), type | types.FunctionType):
            return self.reduce(obj)
        return reduced

    def _persistent_id(self, obj: object) -> object:
        if self._identify is not None:
            if id(obj) not in self._answers and (identifier := self._identify(obj)) is not None:
                self._answers[id(obj)] = obj, identifier
            if answer := self._answers.get(id(obj)):
                return answer[1] if self.moved_out is None else self._move(_Persistent(answer[1]))
        if self._memo is None or (earlier := self._memo.fetch(obj)) is None:
            return None
        # A C++ field cannot point into another message, so this graph has a copy to complete.
        return None if self.session.begun and id(obj) in self.session.nodes else self._move(earlier)

    def _move(self, obj: object) -> str:
        assert self.moved_out is not None
        self.moved_out.append(obj)
        return str(len(self.moved_out) - 1)


class _Outer(cloudpickle.Pickler):  # type: ignore[misc]
    """Persistent ids must be in the outermost pickle, where the user's unpickler sees them."""

    def persistent_id(self, obj: object) -> object:
        return obj.identifier if type(obj) is _Persistent else None


_DUMP = pickle.Pickler.dump
# These packages make a pickler for each message, so its memo need not be kept.
_DUMP_ONCE = {
    "cloudpickle",
    "ironpickle",
    "joblib",
    "loky",
    "multiprocessing",
    "pyspark",
    "ray",
    "torch",
}
_TABLE_FIELD = vars(pickle.Pickler)["dispatch_table"]


@dataclasses.dataclass
class Hosted:
    """What we keep on a host between its dumps."""

    file: IO[bytes]
    protocol: int
    buffer_callback: BufferCallback | None
    # The `reducer_override` that the host has if no subclass has replaced it.
    usual_override: object
    batches: bool = False
    under_way: _Dump | None = None
    has_written: bool = False

    def __post_init__(self) -> None:
        if self.protocol < 0:
            self.protocol = pickle.HIGHEST_PROTOCOL

    def reduce(self, obj: object) -> Any:
        return self.under_way.reduce(obj) if self.under_way else NotImplemented

    def dump(
        self,
        host: Any,
        obj: object,
        first: Callable[[Manifest], Sequence[Call]] = lambda manifest: (),
        needs_first: bool = False,
        main: Main | None = None,
    ) -> None:
        """`first` gives the calls that a container begins with. `needs_first` asks for one."""
        caller = str(sys._getframe(1).f_back.f_globals.get("__name__"))  # type: ignore[union-attr]
        memo = None if caller.partition(".")[0] in _DUMP_ONCE else Memo.of(host)
        is_alone = memo is None and main is None and not (needs_first or self.has_written)
        if (
            is_alone
            and _native.functions_among_built_ins(obj) == []
            and writer.identifier_of(host) is None
        ):
            # Engines pickle a few such values for each task. A pass would write the same bytes.
            self._deliver(Output([pickle.dumps(obj, self.protocol)]).checked_parts())
            return
        dump = _Dump(host, self, main, memo)
        dump.wants_container |= needs_first
        destination = Destination(self.protocol, self.buffer_callback is not None, host=dump)

        def write() -> list[bytes]:
            session = dump.write(obj, destination)
            if not dump.wants_container:
                # Persistent ids are for the host's own reader, which may know few opcodes.
                return (
                    session.file.parts()
                    if dump.has_persistent_ids
                    else writer.as_bare_parts(session)
                )
            if not session.begun:
                session.begin()
            calls = first(session.manifest)
            if dump.moved_out is None and memo is None:
                return writer.as_parts(session, self.buffer_callback, calls)
            return self._outer_pickle(writer.as_call(session, calls), dump.moved_out or [], memo)

        # Only a pickle that needs nothing from its unpickler can be loaded inside another.
        is_whole = memo is None and self.buffer_callback is None and not dump.has_persistent_ids
        self.under_way = dump
        try:
            parts = main.deliver(write) if main is not None and is_whole else write()
        finally:
            # Or a cycle would keep the value alive.
            session, self.under_way, dump.session = dump.session, None, None
        self._deliver(parts)
        if memo is not None:
            memo.remember(session, dump.wants_container)

    def _deliver(self, parts: list[bytes]) -> None:
        for part in parts:
            write_all(self.file, part)
        self.has_written = True

    def _outer_pickle(
        self, message: tuple[Any, ...], moved_out: list[object], memo: Memo | None
    ) -> list[bytes]:
        parts: list[bytes] = []
        outer = _Outer(
            types.SimpleNamespace(write=parts.append), self.protocol, self.buffer_callback
        )
        outer.fast = True
        persistent: object = moved_out
        if memo is not None:
            opcodes, persistent = memo.begin_container(outer, moved_out)
            parts.append((pickle.PROTO + bytes([self.protocol])) * (self.protocol >= 2) + opcodes)
        _DUMP(outer, Call(unpickler.load_with, persistent, *message))
        return parts


def _dispatch_table_of(host: Any) -> HostTable | None:
    """loky sets the C field, which a class attribute of that name hides."""
    own = vars(host).get("dispatch_table")
    try:
        return HostTable(_TABLE_FIELD.__get__(host) if own is None else own)
    except AttributeError:
        return None
