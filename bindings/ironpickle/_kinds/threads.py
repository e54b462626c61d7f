"""What threads share. It arrives released, with no waiters and no thread-local values."""

import concurrent.futures
import contextvars
import copy
import copyreg
import functools
import gc
import queue
import threading
from typing import Any

from ironpickle._base import versions
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

rebuilder("lock")(threading.Lock)
rebuilder("rlock")(threading.RLock)


@reducer(type(threading.Lock()))
def _reduce_lock(lock: object, session: Session) -> Any:
    return made("lock")


@reducer(type(threading.RLock()))
def _reduce_rlock(lock: object, session: Session) -> Any:
    return made("rlock")


@reducer(threading.Condition, subclasses=True)
def _reduce_condition(condition: Any, session: Session) -> Any:
    own = vars(threading.Condition(condition._lock))
    extra = {name: value for name, value in vars(condition).items() if name not in own}
    return *made("condition", type(condition), condition._lock), extra or None


@rebuilder("condition")
def _rebuild_condition(cls: type[threading.Condition], lock: Any) -> threading.Condition:
    condition = object.__new__(cls)
    threading.Condition.__init__(condition, lock)
    return condition


@reducer(threading.BoundedSemaphore, subclasses=True)
def _reduce_semaphore(semaphore: Any, session: Session) -> Any:
    return _with_attributes(semaphore, _value=semaphore._initial_value)


@reducer(threading.Barrier, subclasses=True)
def _reduce_barrier(barrier: Any, session: Session) -> Any:
    return _with_attributes(barrier, _state=0, _count=0)


@reducer(queue.Queue, subclasses=True)
def _reduce_queue(items: Any, session: Session) -> Any:
    """One copy is atomic, so a busy queue needs no lock, which this thread may be holding."""
    changed = {"queue": copy.copy(items.queue)} if "queue" in vars(items) else {}
    # A task that a thread here has taken will never be marked as done there.
    waiting = len(changed["queue"]) if changed else items._qsize()
    changed["is_shutdown"] = vars(items).get("is_shutdown", False)  # Python 3.13 has added it.
    return _with_attributes(items, **changed, unfinished_tasks=waiting)


def _with_attributes(obj: object, **changed: object) -> Any:
    return copyreg.__newobj__, (type(obj),), vars(obj) | changed  # type: ignore[attr-defined]


@reducer(queue.SimpleQueue)
def _reduce_simple_queue(items: queue.SimpleQueue[Any], session: Session) -> Any:
    return made("simple_queue", versions.items_in(items))


@rebuilder("simple_queue")
def _rebuild_simple_queue(held: list[object]) -> queue.SimpleQueue[object]:
    items: queue.SimpleQueue[object] = queue.SimpleQueue()
    for item in held:
        items.put(item)
    return items


@reducer(threading.local, subclasses=True)
def _reduce_local(local: threading.local, session: Session) -> Any:
    """It keeps its constructor's arguments, to call `__init__` on each new thread."""
    held = gc.get_referents(local)
    place = next((i for i, one in enumerate(held) if type(one) is tuple), len(held))
    args, after = [*held[place : place + 2], (), ()][:2]
    keywords = after if isinstance(after, dict) and all(type(key) is str for key in after) else {}
    return functools.partial(type(local), **keywords), args


@reducer(contextvars.ContextVar)
def _reduce_context_variable(variable: contextvars.ContextVar[Any], session: Session) -> Any:
    try:
        return made("context_variable", variable.name, contextvars.Context().run(variable.get))
    except LookupError:
        return made("context_variable", variable.name)


@rebuilder("context_variable")
def _rebuild_context_variable(name: str, *default: object) -> contextvars.ContextVar[object]:
    return (
        contextvars.ContextVar(name, default=default[0])
        if default
        else contextvars.ContextVar(name)
    )


@reducer(threading.Thread, subclasses=True)
def _refuse_thread(thread: threading.Thread, session: Session) -> Any:
    raise SaveError(
        "cannot save a thread. Leave it out in __getstate__, and start a new one in __setstate__."
    )


@reducer(concurrent.futures.Future, subclasses=True)
def _reduce_future(future: concurrent.futures.Future[Any], session: Session) -> Any:
    if not future.done():
        raise SaveError(
            "cannot save a Future: it is not done, and its copy never would be. Send its result()."
        )
    return _with_attributes(future, _waiters=[], _done_callbacks=[])
