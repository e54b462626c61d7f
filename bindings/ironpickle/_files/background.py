"""Saves that are written while the caller goes on, each from a snapshot and on a thread of its own.

A save waits for those to the same location that began before it, and so does a read. The snapshots
take memory, so a caller who saves faster than the disk writes is made to wait before the next one.

A signal's handler may save, or raise, between any two lines of its thread. So a save enters the
queue from its own thread, and nothing in the queue depends on the caller going on.

A failure that nobody asks the future for is logged: when the future is dropped, at the next
background save, or at exit, whichever comes first.
"""

import contextlib
import dataclasses
import logging
import os
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

from ironpickle import _native
from ironpickle._base.free_memory import free_memory
from ironpickle._files.locations import Location

_MOST_PENDING = 64


@dataclasses.dataclass(eq=False)
class _Job:
    identity: Hashable
    size: int
    # It is set as the job enters the queue.
    thread: threading.Thread | None = None

    def writes_to(self, identity: Hashable) -> bool:
        """A local path may be that of a folder which holds the file."""
        if isinstance(identity, str) and isinstance(self.identity, str):
            return f"{self.identity}/".startswith(f"{identity}/")
        return identity == self.identity


class _Queue:
    """The saves that have not finished, from the first that began. A forked child has none."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.jobs: list[_Job] = []
        self.unheard: list[Callable[[], object]] = []

    def wait_for(self, identity: Hashable) -> None:
        """On the thread of a save, only for those before that one."""
        with self.changed:
            earlier = []
            for job in self.jobs:
                if job.thread is threading.current_thread():
                    break
                earlier += [job] if job.writes_to(identity) else []
        self.wait_until(lambda: not any(job in self.jobs for job in earlier))

    def wait_until(self, is_so: Callable[[], object]) -> None:
        with self.changed:
            self.changed.wait_for(is_so)

    def add(self, job: _Job) -> None:
        with self.changed:
            job.thread = threading.current_thread()
            self.jobs.append(job)
            self.changed.notify_all()

    def remove(self, job: _Job) -> None:
        with self.changed:
            self.jobs.remove(job)
            self.changed.notify_all()

    def log_unheard(self) -> None:
        with self.changed:
            logs, self.unheard = self.unheard, []
        for log in logs:
            log()

    def has_room_for(self, job: _Job) -> bool:
        if not self.jobs:
            return True
        size = job.size + sum(one.size for one in self.jobs)
        return len(self.jobs) < _MOST_PENDING and size <= free_memory() // 2


class _Save(Future[None]):
    """It notes whether anybody has asked for its error."""

    _log: "weakref.finalize[..., _Save] | None" = None

    def fail(self, error: BaseException, name: str) -> None:
        # The frames hold the snapshot, and this future.
        traceback.clear_frames(error.__traceback__)
        text = f"the background save of {name!r} has failed: {type(error).__name__}: {error}"
        self._log = weakref.finalize(self, _log, os.getpid(), text)
        with _queue.changed:
            _queue.unheard.append(self._log)
        if _is_exiting:
            _queue.log_unheard()
        self.set_exception(error)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        if self._log:
            self._log.detach()
        return error

    def result(self, timeout: float | None = None) -> None:
        self.exception(timeout)
        super().result()


def _log(process: int, text: str) -> None:
    if process == os.getpid():
        logging.getLogger("ironpickle").error("%s", text)


_queue = _Queue()
_waits_at_exit = _is_exiting = False


def wait_for(location: Location) -> None:
    """Until the background saves to it have finished."""
    if _queue.jobs:
        _queue.wait_for(location.identity())


def start(
    file: _native.SealedFile, location: Location, write: Callable[[_native.SealedFile], None]
) -> Future[None]:
    """Returns once it has a snapshot, which is what `write` gets."""
    _queue.log_unheard()
    _wait_at_exit()
    future, job = _Save(), _Job(location.identity(), file.size())
    future.set_running_or_notify_cancel()
    _queue.wait_until(lambda: _queue.has_room_for(job))
    # The thread takes these two out of the list, so that nothing else keeps them.
    arguments = job, location.name, write, [future, file.snapshot()]
    if _is_exiting or not _start_thread(arguments):
        _run(*arguments)
    _queue.wait_until(lambda: job.thread)
    return future


def _start_thread(arguments: tuple[Any, ...]) -> bool:
    """False if the process may have no more threads."""
    with contextlib.suppress(RuntimeError):
        threading.Thread(None, _run, "ironpickle save", arguments, daemon=False).start()
        return True
    return False


def _run(job: _Job, name: str, write: Callable[[Any], None], parts: list[Any]) -> None:
    _queue.add(job)
    try:
        _queue.wait_for(job.identity)
        write(parts.pop())
    except BaseException as error:
        _queue.remove(job)
        parts.pop(0).fail(error, name)
    else:
        _queue.remove(job)
        parts.pop().set_result(None)


def _wait_at_exit() -> None:
    """Python joins threads by itself, but only after it has shut down the thread pools, which an
    upload needs. These hooks run before that, the last one first."""
    global _waits_at_exit, _is_exiting
    if _waits_at_exit:
        return
    try:
        import concurrent.futures.thread  # noqa: F401

        threading._register_atexit(_finish_all)  # type: ignore[attr-defined]
    except RuntimeError:
        _is_exiting = True
    _waits_at_exit = True


def _finish_all() -> None:
    global _is_exiting
    _is_exiting = True
    _queue.wait_until(lambda: not _queue.jobs)
    _queue.log_unheard()


def _forget_parents_saves() -> None:
    global _queue
    _queue = _Queue()


os.register_at_fork(after_in_child=_forget_parents_saves)
