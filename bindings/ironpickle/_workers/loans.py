"""Keeps an object alive while a handle on it is on its way to another process.

`queue.put(share(x))` drops the handle as soon as it is pickled. So each pickle of a handle holds a
loan, which the receiver gives back through a pipe. A loan has no time limit, since a task may wait
in a queue for days. One that never comes back ends with `recall`, or with this process.
"""

import contextlib
import errno
import os
import threading
from pathlib import Path
from typing import TypeAlias

# A descriptor's path under /proc, and what that must lead to.
Address: TypeAlias = tuple[str, str]
Loan: TypeAlias = tuple[Address, bytes]

_TICKET_SIZE = 16


class _Lender:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.loans: dict[bytes, object] = {}
        self.pipe: tuple[int, int] | None = None

    def collect(self, source: int) -> None:
        while returned := os.read(source, 256 * _TICKET_SIZE):
            with self.lock:
                for start in range(0, len(returned), _TICKET_SIZE):
                    self.loans.pop(returned[start : start + _TICKET_SIZE], None)


_lender = _Lender()


def _forget_the_parents() -> None:
    global _lender
    for descriptor in _lender.pipe or ():
        os.close(descriptor)
    _lender.loans.clear()
    _lender = _Lender()


os.register_at_fork(after_in_child=_forget_the_parents)


def prepare() -> Loan:
    """A loan that can go in a pickle. It keeps nothing alive until `lend`."""
    with _lender.lock:
        if _lender.pipe is None:
            pipe = os.pipe()
            threading.Thread(target=_lender.collect, args=pipe[:1], daemon=True).start()
            _lender.pipe = pipe
        return address_of(_lender.pipe[1]), os.urandom(_TICKET_SIZE)


def blank() -> Loan:
    """Takes a loan's place in a pickle that nobody will load."""
    return ("", ""), bytes(_TICKET_SIZE)


def lend(obj: object, loan: Loan) -> None:
    with _lender.lock:
        _lender.loans[loan[1]] = obj


def give_back(loan: Loan) -> None:
    with contextlib.suppress(OSError), os.fdopen(open_at(loan[0], os.O_WRONLY), "wb", 0) as pipe:
        pipe.write(loan[1])


def recall(obj: object) -> None:
    with _lender.lock:
        _lender.loans = {key: one for key, one in _lender.loans.items() if one is not obj}


def address_of(descriptor: int) -> Address:
    path = Path("/proc/self/fd").resolve() / str(descriptor)
    return str(path), str(path.readlink())


def open_at(address: Address, flags: int) -> int:
    """Numbers are used again, so what the path leads to is checked before and after."""
    path, expected = address
    if str(Path(path).readlink()) == expected:
        descriptor = os.open(path, flags | os.O_CLOEXEC | os.O_NONBLOCK | os.O_NOCTTY)
        if address_of(descriptor)[1] == expected:
            return descriptor
        os.close(descriptor)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
