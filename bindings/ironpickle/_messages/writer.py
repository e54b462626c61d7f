"""Writes a value in as many passes as it needs, and puts the result in its container.

One pass is nearly always enough. Another follows if a pass has learnt something too late:

- the value is deeper than the recursion limit (`depth.cpp`);
- what cannot be saved belongs to an installed module (`_reducing/owned.py`);
- only an annotation names it, or not only one after all (`_definitions/optional.py`);
- the target of a weak reference travels after all (`_reducing/targets.py`);
- so does that of a C++ weak pointer, or the whole of a part (`core/graph/ownership.hpp`);
- a reducer has reused an array that it had handed over (`_kinds/arrays.py`);
- a C pointer's memory may belong to something else in the value (`_kinds/bridges/memory.py`);
- a host's persistent ids must move out of the container;
- an adapter does not know this version of its framework (`_base/internals.py`).
"""

import io
import pickle
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ironpickle import _native
from ironpickle._base import envelope
from ironpickle._base.envelope import Call
from ironpickle._base.errors import VersionWarning
from ironpickle._base.internals import UnknownVersionError
from ironpickle._messages import requirements, unpickler
from ironpickle._reducing import refusals
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.output import Output
from ironpickle._reducing.session import Session

BufferCallback = Callable[[pickle.PickleBuffer], Any]


def write(obj: object, destination: Destination) -> Session:
    """Returns the last pass."""
    owner = destination.file or destination.host or destination.connection or destination.preview
    session, is_deep = None, False
    while True:
        file, earlier = Output(), session
        if destination.out_of_band:
            buffers: list[pickle.PickleBuffer] = []
            session = Session(file, destination.protocol, buffer_callback=buffers.append)
            session.buffers = buffers
        else:
            session = Session(file, destination.protocol)
        session.file, session.destination = file, destination
        if earlier:
            session.earlier = earlier
        try:
            root = obj if owner is None else owner.begin_pass(session, obj)
            if is_deep:
                _native.dump_deep(session, root, identifier_of(session))
            else:
                session.dump_shallow(root)
        except Exception as error:
            if isinstance(error, RecursionError) and not is_deep:
                is_deep = True
            else:
                _learn_or_raise(error, obj, session)
            continue
        if not (
            (session.begun and session.needs_another_pass())
            or (owner is not None and owner.needs_another_pass(session))
        ):
            if earlier:
                _warn_of_unknown_frameworks(session)
            return session


def _warn_of_unknown_frameworks(session: Session) -> None:
    for name, reason in session.lessons.unknown_frameworks.items():
        fallback = f"{name}'s own pickling was used, which may drop ties, gradients and hooks."
        warnings.warn(f"{reason} Until then, {fallback}", VersionWarning, stacklevel=4)


def identifier_of(pickler: Any) -> Any:
    """Its `persistent_id`, unless that is pickle's own, which gives none."""
    identify = getattr(pickler, "persistent_id", None)
    is_pickles = isinstance(identify, types.BuiltinMethodType) and identify.__self__ is pickler
    return None if is_pickles else identify


def _learn_or_raise(error: Exception, obj: object, session: Session) -> None:
    unknown = session.lessons.unknown_frameworks
    if isinstance(error, UnknownVersionError) and error.adapter not in unknown:
        unknown[error.adapter] = str(error)
        return
    if session.lessons.proxied:  # One of those cannot be saved, so their proxies go as dead.
        session.lessons.proxied.clear()
        return
    cause = refusals.find_cause(error, obj, session)
    if cause is not None and refusals.borrow_instead(cause, session):
        return
    if session.lessons.has_optional_parts and not session.lessons.doubts_optional_parts:
        session.lessons.doubts_optional_parts = True
        return
    explained = refusals.explain(error, cause)
    for reason in unknown.values():
        explained.add_note(reason)
    if explained is error:
        raise error
    raise explained.with_traceback(error.__traceback__) from error.__cause__


def python_section(session: Session, first: Sequence[Call] = ()) -> list[Any]:
    """The version stamp, the requirements, the table of sources, the prelude and the inner pickle.

    The prelude begins with `first`.
    """
    if not session.begun:
        session.begin()
    manifest = session.manifest
    calls = [*first, *manifest.prelude(not session.destination.preview)]
    return [
        _native.section_start(requirements.line_for(session), manifest.sources),
        pickle.dumps(calls, 4) if calls else _native.EMPTY_PRELUDE,
        *session.file.parts(),
    ]


def as_bare_parts(session: Session) -> list[bytes]:
    """Of a message that needs no container."""
    if session.begun:
        requirements.add_to_bare(session)
    return session.file.checked_parts()


def as_call(session: Session, first: Sequence[Call] = ()) -> tuple[Any, ...]:
    """The arguments of the stored `load`. Out of band, the tensors are among them."""
    section = python_section(session, first)
    container, storages = session.native.finish(section, session.destination.out_of_band, b"", b"")
    return container, len(session.buffers), *session.buffers, *map(pickle.PickleBuffer, storages)


def as_pickle(
    session: Session, buffer_callback: BufferCallback | None = None, first: Sequence[Call] = ()
) -> bytes:
    """A pickle of one call, which uses no memo, so that one unpickler can read many of them."""
    if session.is_open and not session.begun:
        return _native.finish_usual(session, session.file)
    protocol = session.destination.protocol
    if buffer_callback is None and protocol >= 4:
        section = python_section(session, first)
        return session.native.finish(section, False, envelope.prefix(protocol), envelope.SUFFIX)[0]
    file = io.BytesIO()
    outer = pickle.Pickler(file, protocol, buffer_callback=buffer_callback)
    outer.fast = True
    outer.dump(Call(unpickler.load_call, *as_call(session, first)))
    return file.getvalue()


def as_parts(
    session: Session, buffer_callback: BufferCallback | None = None, first: Sequence[Call] = ()
) -> list[Any]:
    """`as_pickle` for a file. A large message is not copied again to make it one `bytes`."""
    protocol = session.destination.protocol
    if buffer_callback is not None or protocol < 4 or not session.file.is_large():
        return [as_pickle(session, buffer_callback, first)]
    section = python_section(session, first)
    container = memoryview(session.native.take(section))
    start = envelope.prefix(protocol) + len(container).to_bytes(8, "little")
    return [start, container, envelope.SUFFIX]
