"""Writes a value in as many passes as it needs, and puts the result in its container."""

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any

from ironpickle import _envelope, _rebuild, _refusals
from ironpickle._envelope import Call
from ironpickle._session import Session

BufferCallback = Callable[[pickle.PickleBuffer], Any]


def write(
    obj: object,
    protocol: int,
    out_of_band: bool = False,
    prepare: Callable[[Session], object] | None = None,
) -> Session:
    """`prepare` sets up each pass, and returns what it must pickle."""
    earlier = None
    while True:
        file = io.BytesIO()
        if out_of_band:
            buffers: list[pickle.PickleBuffer] = []
            session = Session(file, protocol, buffer_callback=buffers.append)
            session.buffers = buffers
        else:
            session = Session(file, protocol)
        session.file, session.protocol, session.earlier = file, protocol, earlier
        try:
            session.dump(obj if prepare is None else prepare(session))
        except Exception as error:
            explained = _refusals.explain(error, obj, session)
            if explained is error:
                raise
            raise explained.with_traceback(error.__traceback__) from error.__cause__
        if not session.begun or not session.needs_another_pass():
            return session
        earlier = session


def needs_container(session: Session) -> bool:
    return bool(session.buffers) or (
        session.begun
        and (session.has_bytecode or not session.native.is_empty() or not session.needs.is_empty())
    )


def python_section(session: Session, first: Sequence[Call] = ()) -> list[Any]:
    """Its parts. The calls in `first` are made before anything else is loaded."""
    if not session.begun:
        session.begin()
    sent = session.connection.extensions if session.connection else None
    prelude = [*first, *session.needs.prelude(session.native.bound_classes(), sent)]
    return [
        _envelope.version_stamp(session.has_bytecode),
        pickle.dumps(prelude, 4),
        session.file.getvalue(),
    ]


def as_call(session: Session, first: Sequence[Call] = ()) -> tuple[Any, ...]:
    """The arguments of `_rebuild.load`. If the session has buffers, the tensors are among them."""
    section = python_section(session, first)
    container, storages = session.native.finish(section, session.buffers is not None, b"", b"")
    own = session.buffers or []
    return container, len(own), *own, *map(pickle.PickleBuffer, storages)


def as_pickle(
    session: Session, buffer_callback: BufferCallback | None = None, first: Sequence[Call] = ()
) -> bytes:
    """A pickle of one call, which uses no memo, so that one unpickler can read many of them."""
    if buffer_callback is None and session.protocol >= 4:
        section = python_section(session, first)
        prefix = _envelope.prefix(session.protocol)
        return session.native.finish(section, False, prefix, _envelope.SUFFIX)[0]
    file = io.BytesIO()
    outer = pickle.Pickler(file, session.protocol, buffer_callback=buffer_callback)
    outer.fast = True
    outer.dump(Call(_rebuild.load, *as_call(session, first)))
    return file.getvalue()
