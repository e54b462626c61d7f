"""Writes a value in as many passes as it needs, and puts the result in its container.

One pass is nearly always enough. Another follows if a pass has learnt something too late: that the
target of a weak reference travels after all, that an `Encoder` must send a class again, or that a
host's persistent ids must move out of the container.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any

from ironpickle._base import envelope
from ironpickle._base.envelope import Call
from ironpickle._messages import unpickler
from ironpickle._reducing import refusals
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session

BufferCallback = Callable[[pickle.PickleBuffer], Any]


def write(obj: object, destination: Destination) -> Session:
    """Returns the last pass."""
    owner = destination.file or destination.host or destination.connection
    earlier = None
    while True:
        file = io.BytesIO()
        if destination.out_of_band:
            buffers: list[pickle.PickleBuffer] = []
            session = Session(file, destination.protocol, buffer_callback=buffers.append)
            session.buffers = buffers
        else:
            session = Session(file, destination.protocol)
        session.file, session.destination, session.earlier = file, destination, earlier
        try:
            session.dump(obj if owner is None else owner.begin_pass(session, obj))
        except Exception as error:
            explained = refusals.explain(error, obj, session)
            if explained is error:
                raise
            raise explained.with_traceback(error.__traceback__) from error.__cause__
        if not (
            (session.begun and session.has_missed_a_target())
            or (owner is not None and owner.needs_another_pass(session))
        ):
            return session
        earlier = session


def python_section(session: Session, first: Sequence[Call] = ()) -> list[Any]:
    """The version stamp, the prelude and the inner pickle. The prelude begins with `first`."""
    if not session.begun:
        session.begin()
    return [
        envelope.version_stamp(session.manifest.has_bytecode),
        pickle.dumps([*first, *session.manifest.prelude()], 4),
        session.file.getvalue(),
    ]


def as_call(session: Session, first: Sequence[Call] = ()) -> tuple[Any, ...]:
    """The arguments of the stored `load`. Out of band, the tensors are among them."""
    section = python_section(session, first)
    container, storages = session.native.finish(section, session.destination.out_of_band, b"", b"")
    return container, len(session.buffers), *session.buffers, *map(pickle.PickleBuffer, storages)


def as_pickle(
    session: Session, buffer_callback: BufferCallback | None = None, first: Sequence[Call] = ()
) -> bytes:
    """A pickle of one call, which uses no memo, so that one unpickler can read many of them."""
    protocol = session.destination.protocol
    if buffer_callback is None and protocol >= 4:
        section = python_section(session, first)
        return session.native.finish(section, False, envelope.prefix(protocol), envelope.SUFFIX)[0]
    file = io.BytesIO()
    outer = pickle.Pickler(file, protocol, buffer_callback=buffer_callback)
    outer.fast = True
    outer.dump(Call(unpickler.load_call, *as_call(session, first)))
    return file.getvalue()
