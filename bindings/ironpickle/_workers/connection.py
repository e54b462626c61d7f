"""`Encoder` and `Decoder`: over one connection, each class, code object and plugin crosses once.

Both ends keep a list of definitions. A message names the connection, and how many messages have
added to the list before it, so the decoder knows whether the two lists agree.
"""

import dataclasses
import enum
import logging
import os
import struct
import threading
import types
from typing import Any, NamedTuple

import numpy

from ironpickle._base import envelope, rebuilders
from ironpickle._base.errors import CorruptError, LoadError
from ironpickle._base.rebuilders import Loading
from ironpickle._definitions import updates
from ironpickle._messages import unpickler, writer
from ironpickle._reducing import fingerprint
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.manifest import Entry
from ironpickle._reducing.session import Session

_HEADER = struct.Struct("<4s8sIB")
# What follows the header: a pickle, one that adds definitions, or the number of a known class.
_PICKLE, _ADDS, _NUMBER = range(3)
_NUMBERED = struct.Struct(_HEADER.format + "I")
# With more than these, the encoder starts again, and the decoder follows.
_MOST_DEFINITIONS = 4096
# A receiver has only one of each of these, however often they are sent.
_SINGLETONS = enum.Enum, logging.Logger, numpy.dtype, numpy.ufunc, types.BuiltinFunctionType


class _Sent(NamedTuple):
    definition: object
    digest: int
    number: int
    generation: int


@dataclasses.dataclass
class Ledger:
    """What the other end has. A message changes it only once that message is whole."""

    identity: bytes = dataclasses.field(default_factory=lambda: os.urandom(8))
    generation: int = 0
    count: int = 0
    # Classes and code objects, by id.
    sent: dict[int, _Sent] = dataclasses.field(default_factory=dict)
    compiled: set[Entry] = dataclasses.field(default_factory=set)


class _Message:
    """One message of a connection, through all of its passes.

    A class that the other end has goes as its number. But its attributes and its methods' globals
    then stay as they arrived. If the message shares one of those objects, such as a sentinel, with
    its other contents, the receiver would have two copies. Another pass then sends the class again.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._resent: set[type] = set()
        self._readings: dict[type, tuple[int, list[Any]]] = {}

    def begin_pass(self, session: Session, obj: object) -> object:
        self.added: list[object] = []
        self._digests: list[int] = []
        # By id: each object inside the classes that go as numbers, and those classes.
        self._inside: dict[int, set[type]] = {}
        return obj, self.added  # The list is full by the time that it is written.

    def needs_another_pass(self, session: Session) -> bool:
        written = session.memo.copy() if self._inside else {}
        before, sent = len(self._resent), self._ledger.sent
        for key, owners in self._inside.items():
            if key in written or len({sent[id(cls)].generation for cls in owners}) > 1:
                self._resent |= owners
        return len(self._resent) != before

    def refer_to(self, definition: object, digest: int) -> Any:
        known = self._ledger.sent.get(id(definition))
        if known is not None and known.digest == digest:
            return rebuilders.known, (known.number,)
        return self._add(definition, digest)

    def refer_to_class(self, cls: type) -> Any:
        if (reached := self.unchanged_classes_from(cls)) is None:
            return self._add(cls, self._read(cls)[0])
        for one in reached:
            for obj in self._read(one)[1]:
                if not issubclass(type(obj), (type, *_SINGLETONS)):
                    self._inside.setdefault(id(obj), set()).add(cls)
        return rebuilders.known, (self._ledger.sent[id(cls)].number,)

    def unchanged_classes_from(self, cls: type) -> list[type] | None:
        """It and all that it reaches, if the other end has each as it is now, and none newer."""
        reached, sent = [cls], self._ledger.sent
        for one in reached:
            known = sent.get(id(one))
            if known is None or one in self._resent or known.generation > sent[id(cls)].generation:
                return None
            digest, met = self._read(one)
            if digest != known.digest:
                return None
            for other in met:
                if issubclass(type(other), type) and other not in reached:
                    reached.append(other)
        return reached

    def commit(self, compiled: list[Entry]) -> None:
        ledger = self._ledger
        ledger.generation += 1
        ledger.compiled.update(compiled)
        for definition, digest in zip(self.added, self._digests, strict=True):
            ledger.sent[id(definition)] = _Sent(definition, digest, ledger.count, ledger.generation)
            ledger.count += 1

    def _add(self, definition: object, digest: int) -> None:
        self.added.append(definition)
        self._digests.append(digest)

    def _read(self, cls: type) -> tuple[int, list[Any]]:
        if cls not in self._readings:
            met: list[Any] = []
            self._readings[cls] = fingerprint.of(cls, met, as_definition=True), met
        return self._readings[cls]


class Encoder:
    """The sending end of one connection. A definition that has changed is sent again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ledger = Ledger()

    def dumps(self, obj: Any) -> bytes:
        """Like `ironpickle.dumps`. Only the connection's `Decoder` can load the result."""
        with self._lock:
            if self._ledger.count > _MOST_DEFINITIONS:
                self._ledger = Ledger()
            ledger = self._ledger
            message = _Message(ledger)
            if issubclass(type(obj), type) and message.unchanged_classes_from(obj):
                return self._header(_NUMBER) + ledger.sent[id(obj)].number.to_bytes(4, "little")

            session = writer.write(obj, Destination(5, connection=message))
            if not (message.added or session.needs_container()):
                return self._header(_PICKLE) + session.file.getvalue()
            compiled = session.manifest.compiled()
            session.manifest.leave_out(ledger.compiled)
            kind = _ADDS if message.added or not ledger.compiled.issuperset(compiled) else _PICKLE
            prefix = self._header(kind) + envelope.prefix(5)
            section = writer.python_section(session)
            data = session.native.finish(section, False, prefix, envelope.SUFFIX)[0]
            if kind == _ADDS:
                message.commit(compiled)
            return data

    def reset(self) -> None:
        """Starts again: the next message needs none before it, and any decoder follows."""
        with self._lock:
            self._ledger = Ledger()

    def _header(self, kind: int) -> bytes:
        ledger = self._ledger
        return _HEADER.pack(envelope.CONNECTION_MAGIC, ledger.identity, ledger.generation, kind)


class Decoder:
    """The receiving end of one connection. Like `loads`, it runs carried code."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._position = b"", 0
        self._known: list[object] = []
        # This connection's last update of each class, and its number.
        self._updates: dict[type, tuple[updates.Update, int]] = {}
        self._count = updates.count

    def loads(self, data: Any, /, *, device: str | None = None) -> Any:
        """Raises LoadError if a message that this one needs has not been loaded."""
        view = data if type(data) is bytes else memoryview(data).cast("B")
        if view[:4] != envelope.CONNECTION_MAGIC:
            return unpickler.loads(data, device=device)
        if len(view) < _NUMBERED.size:
            raise CorruptError("the message is cut short. Send it again.")
        _, identity, generation, kind, number = _NUMBERED.unpack_from(view)
        with self._lock:
            if generation != 0 and (identity, generation) != self._position:
                raise LoadError(
                    "this message needs definitions that this Decoder lacks or has replaced: one "
                    "before it was lost, repeated or reordered, or the receiver has restarted. "
                    "Call reset() on the Encoder, and send the value again."
                )
            known = self._known if generation != 0 else []
            if generation != 0 and self._count != updates.count:
                self._restore_classes()
            if kind == _NUMBER and number < len(known):
                return known[number]
            loading = Loading(device=device)
            loading.known = known
            try:
                obj, added = unpickler.load_message(memoryview(view)[_HEADER.size :], loading)
            except BaseException:
                if kind == _ADDS:  # It may have changed a class that a known number stands for.
                    self._position = b"", 0
                raise
            if kind == _ADDS:
                known += added
                self._position, self._known = (identity, generation + 1), known
                self._updates = self._updates if generation != 0 else {}
                self._updates |= {
                    one.cls: (one, updates.number_of(one.cls)) for one in loading.updates
                }
                self._count += len(loading.updates)
            return obj

    def _restore_classes(self) -> None:
        """A message that came another way has changed some, and the encoder cannot know that."""
        for cls, (update, number) in self._updates.items():
            if updates.number_of(cls) != number:
                updates.apply(update)
                self._updates[cls] = update, updates.number_of(cls)
        self._count = updates.count
