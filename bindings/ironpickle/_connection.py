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
from typing import Any

import numpy

from ironpickle import _envelope, _fingerprint, _message, _native, _rebuild, _unpickler
from ironpickle._errors import CorruptError, LoadError
from ironpickle._kinds import updates
from ironpickle._session import Session

_HEADER = struct.Struct("<4s8sIB")
# What follows the header: a pickle, one that adds definitions, or the number of a known class.
_PICKLE, _ADDS, _NUMBER = range(3)
_NUMBERED = struct.Struct(_HEADER.format + "I")
# With more than these, the encoder starts again, and the decoder follows.
_MOST_DEFINITIONS = 4096
_ONE_ANYWAY = type, enum.Enum, logging.Logger, numpy.dtype, numpy.ufunc, types.BuiltinFunctionType


@dataclasses.dataclass
class Ledger:
    """What the other end has. A message changes it only once that message is whole."""

    identity: bytes = dataclasses.field(default_factory=lambda: os.urandom(8))
    generation: int = 0
    count: int = 0
    # By id: the definition, its digest when it was sent, and its number.
    sent: dict[int, tuple[object, int, int]] = dataclasses.field(default_factory=dict)
    plugins: list[_native.Plugin] = dataclasses.field(default_factory=list)
    extensions: set[str] = dataclasses.field(default_factory=set)
    # For each class that was sent: the other classes that it reaches, and its generation.
    reaches: dict[type, set[type]] = dataclasses.field(default_factory=dict)
    sent_in: dict[type, int] = dataclasses.field(default_factory=dict)
    # What the message under way adds.
    added: list[object] = dataclasses.field(default_factory=list)
    digests: list[int] = dataclasses.field(default_factory=list)
    # By id: an object inside a class that the message only refers to, and those classes.
    inside: dict[int, tuple[object, list[type]]] = dataclasses.field(default_factory=dict)
    resent: set[type] = dataclasses.field(default_factory=set)

    def refer_to_class(self, cls: type) -> Any:
        met: list[Any] = []
        digest = _fingerprint.Reader(enters_classes=True).digest(cls, met)
        if cls in self.resent:
            self.sent.pop(id(cls), None)
        reduced = self.refer_to(cls, digest)
        if not reduced:
            self.reaches[cls] = {one for one in met if issubclass(type(one), type)} - {cls}
        for one in met if reduced else ():
            if not issubclass(type(one), _ONE_ANYWAY):
                self.inside.setdefault(id(one), (one, []))[1].append(cls)
        return reduced

    def must_resend(self, session: Session) -> bool:
        """An object that a class shares, such as a sentinel, is one only if it crosses once."""
        written = session.memo.copy() if self.inside else {}
        shared = {
            cls
            for key, (_, owners) in self.inside.items()
            if key in written or (len(owners) > 1 and len(set(map(self.sent_in.get, owners))) > 1)
            for cls in owners
        }
        self.resent |= shared
        return bool(shared)

    def refer_to(self, definition: object, digest: int) -> Any:
        """A reduction, if the other end has the definition as it is now. Otherwise it gets it."""
        known = self.sent.get(id(definition))
        if known is not None and known[1] == digest:
            return _rebuild.known, (known[2],)
        self.added.append(definition)
        self.digests.append(digest)
        return None

    def is_changed_by(self, session: Session) -> bool:
        return (
            bool(self.added)
            or not session.needs.names <= self.extensions
            or any(one not in self.plugins for one in session.native.plugins())
        )

    def commit(self, session: Session) -> None:
        self.generation += self.is_changed_by(session)
        classes = [one for one in self.added if isinstance(one, type)]
        # A class's digest covers those that it reaches, as they were when it was sent.
        if replaced := self.sent_in.keys() & classes:
            for cls, reached in self.reaches.items():
                if not replaced.isdisjoint(reached):
                    self.sent.pop(id(cls), None)
        self.sent_in |= dict.fromkeys(classes, self.generation)
        for definition, digest in zip(self.added, self.digests, strict=True):
            self.sent[id(definition)] = definition, digest, self.count
            self.count += 1
        self.plugins += [one for one in session.native.plugins() if one not in self.plugins]
        self.extensions |= session.needs.names


class Encoder:
    """The sending end of one connection. A definition that has changed is sent again."""

    __module__ = "ironpickle"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ledger = Ledger()

    def dumps(self, obj: object) -> bytes:
        """Like `ironpickle.dumps`. Only the connection's `Decoder` can load the result."""
        with self._lock:
            if self._ledger.count > _MOST_DEFINITIONS:
                self._ledger = Ledger()
            ledger = self._ledger
            known = ledger.sent.get(id(obj))
            if (
                known
                and isinstance(obj, type)
                and known[1] == _fingerprint.Reader(True).digest(obj)
            ):
                return self._header(_NUMBER) + known[2].to_bytes(4, "little")

            def prepare(session: Session) -> object:
                session.connection = ledger
                ledger.added, ledger.digests, ledger.inside = [], [], {}
                return obj, ledger.added  # The list is full by the time that it is written.

            ledger.resent.clear()
            session = _message.write(obj, 5, False, prepare)
            while ledger.must_resend(session):
                session = _message.write(obj, 5, False, prepare)
            if not (ledger.added or _message.needs_container(session)):
                return self._header(_PICKLE) + session.file.getvalue()
            session.native.leave_out(ledger.plugins)
            section = _message.python_section(session)
            kind = _ADDS if ledger.is_changed_by(session) else _PICKLE
            prefix = self._header(kind) + _envelope.prefix(5)
            data = session.native.finish(section, False, prefix, _envelope.SUFFIX)[0]
            ledger.commit(session)
            return data

    def reset(self) -> None:
        """Starts again: the next message needs none before it, and any decoder follows."""
        with self._lock:
            self._ledger = Ledger()

    def _header(self, kind: int) -> bytes:
        ledger = self._ledger
        return _HEADER.pack(_envelope.CONNECTION_MAGIC, ledger.identity, ledger.generation, kind)


class Decoder:
    """The receiving end of one connection. Like `loads`, it runs carried code."""

    __module__ = "ironpickle"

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
        if view[:4] != _envelope.CONNECTION_MAGIC:
            return _unpickler.loads(data, device=device)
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
            journal: list[updates.Update] = []
            options = _unpickler.Options(device=device, known=known, journal=journal)
            try:
                obj, added = _unpickler.load_message(memoryview(view)[_HEADER.size :], options)
            except BaseException:
                if kind == _ADDS:  # It may have changed a class that a known number stands for.
                    self._position = b"", 0
                raise
            if kind == _ADDS:
                known += added
                self._position, self._known = (identity, generation + 1), known
                self._updates = self._updates if generation != 0 else {}
                self._updates |= {one.cls: (one, updates.number_of(one.cls)) for one in journal}
                self._count += len(journal)
            return obj

    def _restore_classes(self) -> None:
        """A message that came another way has changed some, and the encoder cannot know that."""
        for cls, (update, number) in self._updates.items():
            if updates.number_of(cls) != number:
                updates.apply(update)
                self._updates[cls] = update, updates.number_of(cls)
        self._count = updates.count
