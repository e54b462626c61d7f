"""`Encoder` and `Decoder`: over one connection, each class, code object and plugin crosses once.

A message must mean what one from `dumps` would, and that gives each class its methods, their
globals and its attributes afresh. So the decoder keeps the pickles of the classes, and loads those
that a message names before its value. It skips that only if it would change nothing. If the value
is tied to its classes, they are all written as one pickle, as by `dumps`.

A message names the connection, and how many messages have added to it before, so the decoder knows
whether the two ends agree. docs/format.md has the bytes.

Weight updates are messages of another kind, with an order of their own: see `core/update/`.
"""

import contextlib
import dataclasses
import functools
import os
import struct
import threading
import weakref
import zlib
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any, Self, TypeVar

from ironpickle import _native
from ironpickle._base import envelope, rebuilders
from ironpickle._base.errors import CorruptError, Error, LoadError, SaveError
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import public
from ironpickle._carried.finder import finder
from ironpickle._definitions import updates
from ironpickle._messages import unpickler, writer
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.manifest import Entry
from ironpickle._reducing.session import Session
from ironpickle._workers import snapshots
from ironpickle._workers.ledger import Bundle, Ledger

T = TypeVar("T")

_HEADER = struct.Struct("<4s8sIB")
# What follows the header. A pickle; one that adds definitions; a class's number and slots; slots
# and a pickle; slots, the groups that are new in them, and a pickle that may add definitions.
_PICKLE, _ADDS, _NUMBER, _USES, _BRINGS = range(5)
_NUMBERED = struct.Struct(_HEADER.format + "I")
# The CRC-32 of any bytes that are followed by their own.
_CRC_OF_WHOLE = zlib.crc32(bytes(4))
# With more than these, the encoder starts again, and the decoder follows.
_MOST_DEFINITIONS = 4096
# A longer message is not worth hashing, to see whether it has come before.
_SHORT = 256
_MOST_SNAPSHOTS = 256


class _Pickle:
    """One pickle of a message, through all of its passes. It holds a value and new definitions."""

    def __init__(self, ledger: Ledger, obj: object, by_number: Container[type] | None) -> None:
        """The other classes are written out. With None, all go by number."""
        self._ledger, self._by_number = ledger, by_number
        self.session = writer.write(obj, Destination(5, connection=self))
        self.session.destination.connection = None  # Or a cycle would keep the value alive.

    def begin_pass(self, session: Session, obj: object) -> object:
        self.classes: list[type] = []
        self.has_code = False
        self.added: dict[int, object] = {}
        return obj, self.added  # It is full by the time that it is written.

    def needs_another_pass(self, session: Session) -> bool:
        return False

    def refer_to(self, definition: object, digest: int) -> Any:
        self.has_code = True
        if known := self._ledger.code.get(id(definition)):
            return rebuilders.known, (known[1],)
        self.added[self._ledger.new_number()] = definition
        return None

    def refer_to_class(self, cls: type) -> Any:
        if self._by_number is not None and cls not in self._by_number:
            return None
        self.classes.append(cls)
        return rebuilders.known, (self._ledger.number_of(cls),)

    def finish(self, header: bytes, delivered: set[Entry]) -> bytes:
        """Leaves out the carried code that is delivered, and adds its own to that."""
        session = self.session
        if not (self.added or session.needs_container()):
            return b"".join([header, *writer.as_bare_parts(session)])
        carried = session.manifest.carried()
        returning = [one for one in carried if one.digest in self._ledger.theirs]
        session.manifest.leave_out(frozenset([*delivered, *returning]))
        section = writer.python_section(session)
        data = session.native.finish(section, False, header + envelope.prefix(5), envelope.SUFFIX)
        delivered.update(carried)
        return data[0]

    def adds(self) -> bool:
        if self.added or not self.session.needs_container():
            return bool(self.added)
        return not self._ledger.delivered.issuperset(self.session.manifest.carried())


class _End:
    """One thread at a time uses it. The lock is reentrant, so that a nested use can raise."""

    _lock: threading.RLock
    _is_busy = False

    def __new__(cls, *args: object, **keywords: object) -> Self:
        end = super().__new__(cls)
        end._lock = threading.RLock()
        _ends[id(end)] = end
        return end

    def __getstate__(self) -> dict[str, Any]:
        """A copy has had no weight update."""
        return {name: one for name, one in vars(self).items() if name != "_updates"}

    @contextlib.contextmanager
    def _updating(self, failure: type[Error]) -> Iterator[None]:
        with self._lock:
            if self._is_busy:
                raise failure(
                    f"this {type(self).__name__} is in the middle of another message. Give weight "
                    "updates one of their own."
                )
            try:
                self._is_busy = True
                yield
            finally:
                self._is_busy = False

    def _after_fork(self) -> None:
        """The thread that held the lock is not in the child."""
        self._lock, self._is_busy = threading.RLock(), False


_ends: weakref.WeakValueDictionary[int, _End] = weakref.WeakValueDictionary()


def _free_ends() -> None:
    for end in list(_ends.values()):
        end._after_fork()


os.register_at_fork(after_in_child=_free_ends)


@public
class Encoder(_End):
    """The sending end of one connection. A definition that has changed is sent again.

    For replies, `incoming` is the `Decoder` that loads what the same peer sends. The plugins that
    the peer's `Encoder` has sent then do not go back to it.
    """

    def __init__(self, incoming: "Decoder | None" = None) -> None:
        if incoming is not None and not isinstance(incoming, Decoder):
            raise TypeError(
                f"expected the connection's Decoder, and got a {type(incoming).__name__}."
            )
        self._theirs = set[str]() if incoming is None else incoming._plugins
        self._ledger = Ledger(theirs=self._theirs)

    @functools.cached_property
    def _updates(self) -> _native.UpdateWriter:
        return _native.UpdateWriter()

    def dumps(self, obj: Any) -> bytes:
        """Like `ironpickle.dumps`. Only the connection's `Decoder` can load the result."""
        with self._lock:
            if self._is_busy:
                raise SaveError(
                    "cannot save a value with this Encoder: it is in the middle of another "
                    "message. Inside a reducer or __getstate__, use ironpickle.dumps."
                )
            try:
                self._is_busy = True
                ledger = self._ledger
                if ledger.count > _MOST_DEFINITIONS or len(ledger.groups) > _MOST_DEFINITIONS:
                    ledger = self._ledger = Ledger(theirs=self._theirs)
                bundle = ledger.bundles.get((obj,)) if issubclass(type(obj), type) else None
                is_simple = bundle and not bundle.part.has_weak_references
                if bundle and is_simple and bundle.is_unchanged() and ledger.has_same_modules():
                    return _header(ledger, _NUMBER) + _naming(ledger.numbers[obj], bundle)
                return _encode(obj, ledger)
            finally:
                self._is_busy = False

    def dumps_parameters(self, model: object, only: Iterable[str] | None = None) -> bytes:
        """A weight update: the values that differ from those of the last one, or at first all.

        It takes what `save_parameters` does, and keeps a copy of the parameters to compare with.
        Any number of decoders, in either language, can load the result.
        """
        from ironpickle._files import model_state, parameters  # They import NumPy.

        names = parameters.names_in(only)
        with self._updating(SaveError):
            return self._updates.write(model_state.tensors_of(model, names), names)

    def reset(self) -> None:
        """Starts again: the next message needs none before it, and any decoder follows."""
        with self._lock:
            self._theirs.clear()
            self._ledger = Ledger(theirs=self._theirs)
            self._updates.reset()

    def _after_fork(self) -> None:
        if self._is_busy:
            self._updates = _native.UpdateWriter()
            self._ledger = Ledger(theirs=self._theirs)
        super()._after_fork()


def _header(ledger: Ledger, kind: int) -> bytes:
    return _HEADER.pack(envelope.CONNECTION_MAGIC, ledger.identity, ledger.generation, kind)


def _naming(number: int, bundle: Bundle) -> bytes:
    """A damaged number would name another class, so these have a checksum of their own."""
    named = number.to_bytes(4, "little") + bundle.slots
    return named + zlib.crc32(named).to_bytes(4, "little")


def _encode(obj: object, ledger: Ledger) -> bytes:
    value = _Pickle(ledger, obj, None)
    if roots := tuple(value.classes):
        if not ledger.has_same_modules():
            ledger.forget_classes()
        bundle = ledger.bundle_for(roots)
        part = bundle.part
        if part.weak_targets.isdisjoint(part.has) and not part.is_tied_to_pickle(
            value.session.memo.copy(), value.has_code
        ):
            # What a class cannot take along is refused below, with its path from the value.
            try:
                data = _encode_apart(value, bundle, ledger)
            except SaveError:
                pass
            else:
                ledger.note(bundle)
                return data
        value = _Pickle(ledger, obj, ())
    if not value.adds():
        return value.finish(_header(ledger, _PICKLE), ledger.delivered)
    delivered = set(ledger.delivered)
    data = value.finish(_header(ledger, _ADDS), delivered)
    _commit(ledger, [value], delivered)
    return data


def _encode_apart(value: _Pickle, bundle: Bundle, ledger: Ledger) -> bytes:
    slots = _naming(len(bundle.groups), bundle)
    if not value.adds() and ledger.has(bundle):
        return value.finish(_header(ledger, _USES) + slots, ledger.delivered)
    pickles, delivered = [value], set(ledger.delivered)
    pieces = [_header(ledger, _BRINGS), slots]
    earlier: set[type] = set()
    for group in bundle.groups:
        data = b""
        if ledger.lacks(group):
            numbered = {ledger.number_of(cls): cls for cls in group.classes}
            pickles.append(_Pickle(ledger, numbered, earlier))
            data = pickles[-1].finish(b"", delivered)
        pieces += len(data).to_bytes(8, "little"), data
        earlier.update(group.classes)
    data = value.finish(b"".join(pieces), delivered)
    _commit(ledger, pickles, delivered)
    for one in pickles[1:]:
        ledger.modules |= {it.name: it.digest for it in one.session.manifest.offered()}
    return data


def _commit(ledger: Ledger, pickles: list[_Pickle], delivered: set[Entry]) -> None:
    ledger.generation += 1
    ledger.delivered = delivered
    for one in pickles:
        ledger.code |= {id(code): (code, number) for number, code in one.added.items()}


@dataclasses.dataclass(slots=True)
class _Slot:
    data: bytes
    snapshot: snapshots.Snapshot | None = None
    # The decoder's count of changes when it was last loaded. Any of them may concern its classes.
    changes: int = 0

    def is_loaded(self, changes: int) -> bool:
        is_recent = self.changes == changes
        return is_recent and self.snapshot is not None and _native.still_refer_to(*self.snapshot)


@public
class Decoder(_End):
    """The receiving end of one connection. Like `loads`, it runs carried code."""

    def __init__(self) -> None:
        self._position = b"", 0
        self._known: dict[int, object] = {}
        self._slots: dict[bytes, _Slot] = {}
        self._plugins: set[str] = set()
        self._changes = 0
        self._withdrawals = finder.withdrawals
        # For each list of slots that a message has named: their snapshots, joined.
        self._snapshots: dict[bytes, snapshots.Snapshot | None] = {}
        # For each message that is just a class: the snapshot of its slots, and the class.
        self._answers: dict[bytes, tuple[tuple[object, ...], tuple[object, ...], object]] = {}

    @functools.cached_property
    def _updates(self) -> _native.UpdateReader:
        return _native.UpdateReader()

    def loads(self, data: Any, /, *, device: str | None = None) -> Any:
        """Like `ironpickle.loads`. Raises LoadError if it needs a message that was not loaded."""
        if self._withdrawals != finder.withdrawals:
            self._doubt_classes()
        if type(data) is bytes and len(data) < _SHORT and (answer := self._answers.get(data)):
            objects, referents, cls = answer
            if _native.still_refer_to(objects, referents):
                return cls
        view = data if type(data) is bytes else memoryview(data).cast("B")
        if view[:1] != envelope.CONNECTION_MAGIC[:1]:  # No pickler begins with that opcode.
            return unpickler.loads(data, False, device, {})
        if view[:4] != envelope.CONNECTION_MAGIC:
            envelope.refuse_other_kinds(data)
            raise _damaged()
        if len(view) < _NUMBERED.size:
            raise _damaged()
        _, identity, generation, kind, number = _NUMBERED.unpack_from(view)
        with self._lock:
            if self._is_busy:
                raise LoadError(
                    "this Decoder is in the middle of another message. Inside __setstate__, keep "
                    "the data and load it afterwards, or have it written by ironpickle.dumps."
                )
            if generation != 0 and (identity, generation) != self._position:
                raise LoadError(
                    "this message needs definitions that this Decoder lacks or has replaced: one "
                    "before it was lost, repeated or reordered, or the receiver has restarted. "
                    "Call reset() on the Encoder, and send the value again."
                )
            loading, adds = Loading(device=device), kind in (_ADDS, _BRINGS)
            try:
                self._is_busy = True
                if adds:
                    # Nothing has changed if this fails, so the message can be loaded again later.
                    unpickler.require_for_all(_pickles_in(memoryview(view), kind, number))
                    self._position = b"", 0  # If this fails, some definitions may have changed.
                    self._snapshots, self._answers = {}, {}
                    if generation == 0:
                        self._known, self._slots = {}, {}
                        self._plugins.clear()  # The other end may be another process now.
                    loading.plugins = self._plugins
                obj = self._decode(memoryview(view), kind, number, loading)
                # With all its code known, a class comes in a bare pickle, which is not settled.
                updates.settle(loading.updates)
                if adds:
                    self._position = identity, generation + 1
                return obj
            except BaseException:
                updates.distrust(loading.updates)
                raise
            finally:
                self._is_busy = False

    def load_parameters(self, model: T, message: Any) -> T:
        """Applies a weight update in place, and runs no code.

        It returns the model. For a JAX pytree that cannot change, that is a new one. It raises
        LoadError, before it writes anything, if the update is damaged or out of order, or if the
        model does not have the values that it is for. Call `reset` on the encoder then.
        """
        from ironpickle._files import model_state

        update = _native.Update(message)

        def load(tensors: dict[str, object]) -> list[str]:
            self._updates.apply(update, tensors)
            return []

        with self._updating(LoadError):
            loaded: T = model_state.load_into(model, update.only(), load, update.changed_names())
            return loaded

    def _doubt_classes(self) -> None:
        """A message has replaced a carried module, which they may hold parts of."""
        with self._lock:
            self._withdrawals = finder.withdrawals
            self._changes += 1
            self._snapshots, self._answers = {}, {}

    def _decode(self, view: memoryview, kind: int, number: int, loading: Loading) -> Any:
        known = loading.known = self._known
        start = _HEADER.size
        if kind > _BRINGS:
            raise _damaged()
        if kind >= _NUMBER:
            start = len(view) if kind == _NUMBER else _NUMBERED.size + 4 * number + 4
            # Format 1 has a class's number, and nothing after it.
            is_bare = kind == _NUMBER and start == _NUMBERED.size
            if not is_bare and zlib.crc32(view[_HEADER.size : start]) != _CRC_OF_WHOLE:
                raise _damaged()
            named = bytes(view[_NUMBERED.size : start - 4])
            for key in _keys_in(named) if kind == _BRINGS else ():
                size = int.from_bytes(view[start : start + 8], "little")
                start += 8 + size
                if size:
                    self._changes += key in self._slots
                    self._slots[key] = _Slot(bytes(view[start - size : start]))
            if start > len(view):
                raise _damaged()
            snapshot = self._snapshots.get(named)
            if not (snapshot and _native.still_refer_to(*snapshot)):
                snapshot = self._snapshots[named] = self._load_classes(_keys_in(named), loading)
            if kind == _NUMBER:
                if number not in known:
                    raise _damaged()
                if snapshot and len(view) < _SHORT:
                    self._answers[bytes(view)] = *snapshot, known[number]
                return known[number]
        obj, added = unpickler.load_message(view[start:], loading)
        # Format 1 has a list, whose numbers go on from the last.
        known.update(added if type(added) is dict else enumerate(added, len(known)))
        return obj

    def _load_classes(self, keys: list[bytes], loading: Loading) -> snapshots.Snapshot | None:
        """All or none, since a change to one class may outdate what another has kept."""
        if not all(key in self._slots for key in keys):
            raise _damaged()
        if len(self._snapshots) > _MOST_SNAPSHOTS:
            self._snapshots.clear()
        slots = [self._slots[key] for key in keys]
        if not all(slot.is_loaded(self._changes) for slot in slots):
            for slot in slots:
                slot.snapshot, slot.changes, before = None, self._changes, len(loading.updates)
                classes, added = unpickler.load_message(slot.data, loading)
                self._known |= classes
                for number, code in added.items():
                    self._known.setdefault(number, code)
                count = len(loading.updates) - before
                slot.snapshot = snapshots.of(islice(reversed(loading.updates.values()), count))
        return snapshots.joined([slot.snapshot for slot in slots])


def _pickles_in(view: memoryview, kind: int, count: int) -> Iterator[memoryview]:
    """Of a message that adds definitions: those of its new groups, and the value's."""
    start = _HEADER.size
    if kind == _BRINGS:
        start = _NUMBERED.size + 4 * count + 4
        if start > len(view) or zlib.crc32(view[_HEADER.size : start]) != _CRC_OF_WHOLE:
            raise _damaged()
        for _ in range(count):
            size = int.from_bytes(view[start : start + 8], "little")
            start += 8 + size
            if start > len(view):
                raise _damaged()
            if size:
                yield view[start - size : start]
    yield view[start:]


def _keys_in(named: bytes) -> list[bytes]:
    return [named[at : at + 4] for at in range(0, len(named), 4)]


def _damaged() -> CorruptError:
    return CorruptError("the message is damaged or cut short. Send it again.")
