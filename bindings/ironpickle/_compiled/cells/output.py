"""Shows what C++ prints under the cell that is running, in order with what Python prints.

ipykernel reads descriptors 1 and 2 on threads of its own. That text comes late, out of order, and
only once C has flushed it. So C's streams write to files of ours (`interpreter/c_output.hpp`), and
whatever they hold is passed on before each of Python's writes and flushes. A thread does the same
while a long call runs, and when a crash has stopped the thread that made the call.
"""

import codecs
import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from ironpickle import _native

_POLL_SECONDS = 0.05
# A message that the kernel has flushed may still be in the hands of ZeroMQ's thread.
_SENDING_SECONDS = 0.3


def show_under_cells(shell: Any) -> None:
    if not hasattr(shell, "kernel"):
        shell.events.register("post_execute", _native.flush_c_output)
    elif shell.config.IPKernelApp.get("capture_fd_output", True):
        _native.capture_c_output()
        _relays.extend(map(_Relay, range(2), (sys.stdout, sys.stderr)))
        # IPython wraps `write` for the length of each cell, and then puts back what it found.
        shell.events.register("pre_execute", _wrap_streams)
        _wrap_streams()
        # A free-threaded Python would give the thread this context, which ties output to this cell.
        run = contextvars.Context().run
        threading.Thread(target=run, args=[_watch], name="ironpickle output", daemon=True).start()


class _Relay:
    def __init__(self, number: int, stream: Any) -> None:
        self._number, self.stream = number, stream
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._lock = threading.RLock()
        os.register_at_fork(after_in_child=self._lock._at_fork_reinit)  # type: ignore[attr-defined]

    def pass_on(self) -> None:
        with self._lock:
            if text := self._decode(_native.take_c_output(self._number)):
                type(self.stream).write(self.stream, text)

    def wrap(self, name: str) -> None:
        method: Callable[..., Any] = getattr(self.stream, name)

        def in_order(*args: Any) -> Any:
            self.pass_on()
            return method(*args)

        if getattr(method, "__code__", None) is not in_order.__code__:
            setattr(self.stream, name, in_order)


_relays: list[_Relay] = []


def _wrap_streams() -> None:
    for relay in _relays:
        relay.wrap("write")
        relay.wrap("flush")


def _watch() -> None:
    with contextlib.suppress(ValueError):  # The kernel has closed its streams.
        while True:
            time.sleep(_POLL_SECONDS)
            has_crashed = _native.is_crash_waiting()
            for relay in _relays:
                relay.pass_on()
            if has_crashed:
                for relay in _relays:
                    relay.stream.flush()
                time.sleep(_SENDING_SECONDS)
                _native.end_crash_wait()
