"""`share`: a container in sealed, nameless memory, which receivers open through /proc.

The kernel frees the memory once no process has it open or mapped, so a killed one leaks nothing.
"""

import os
import weakref
from typing import Any, Generic, Self, TypeVar

from ironpickle import _native
from ironpickle._base import rebuilders
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.free_memory import free_memory
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import public
from ironpickle._kinds.trials import Trial
from ironpickle._messages import unpickler, writer
from ironpickle._reducing import change_hash
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._workers import loans

T = TypeVar("T")


class _Memory:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor).atexit = False


@public
class Shared(Generic[T]):
    """A small, picklable handle on a value in shared memory."""

    def __init__(self, memory: _Memory | None, absence: str = "") -> None:
        self._memory, self._absence = memory, absence

    def get(self) -> T:
        """A new copy of the value. Its tensors take memory of their own only where it writes."""
        memory = self._memory
        if memory is None:
            raise LoadError(self._absence)
        load = _native.Load.from_sealed_memory(_native.Archive.in_memory(memory.descriptor))
        loading = Loading()
        loading.keeps_modules = True  # The task that has brought the handle may be newer.
        value: T = unpickler.load_container(load, loading)
        return value

    def close(self) -> None:
        """Lets go of the memory now, also for copies of this handle that have not arrived yet."""
        loans.recall(self._memory)
        self._memory, self._absence = None, "this handle is closed. Share the value again."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        reduction = _reduction_of(self)
        _lend(self, reduction)
        return reduction


def _reduction_of(shared: Shared[Any]) -> tuple[Any, ...]:
    memory = shared._memory
    if memory is None:
        raise SaveError(f"cannot save a Shared: {shared._absence}")
    return rebuilders.made("shared", loans.address_of(memory.descriptor), loans.prepare())


def _lend(shared: Shared[Any], reduction: tuple[Any, ...]) -> None:
    loans.lend(shared._memory, reduction[1][-1])


class _Written(list[tuple[Shared[Any], tuple[Any, ...]]]):
    """The handles that a pass has met, with their reductions."""

    def has_learnt(self, session: Session) -> bool:
        for shared, reduction in self:
            _lend(shared, reduction)
        return False


@reducer(Shared)
def _reduce_handle(shared: Shared[Any], session: Session) -> Any:
    """Nobody would give back the loan of a pickle that is thrown away. So all the passes over a
    value write the same loan, and it begins only when one of them has come to its end."""
    while isinstance(session, Trial):
        session = session.main
    if session.destination.preview and shared._memory:
        address = loans.address_of(shared._memory.descriptor)
        return rebuilders.made("shared", address, loans.blank())
    reduction = session.once(_reduction_of, shared)
    session.review(_Written).append((shared, reduction))
    return reduction


def _identity_of(shared: Shared[Any]) -> int | None:
    """It is the same in each process. Unlike a reduction, it lends nothing."""
    return os.fstat(shared._memory.descriptor).st_ino if shared._memory else None


change_hash.stand_ins[Shared] = _identity_of


@rebuilders.rebuilder("shared")
def _arrive(address: loans.Address, loan: loans.Loan) -> Shared[Any]:
    """An error waits for `get`, since one in a pool's unpickler would lose the task."""
    try:
        return Shared(_Memory(loans.open_at(address, os.O_RDONLY)))
    except OSError as error:
        return Shared(
            None,
            f"the shared memory cannot be reached ({error.strerror}). Its sender must be running, "
            "on this machine and as this user, and must not have closed its handle. To load one "
            "message twice, it must keep its handle. Otherwise send the value itself.",
        )
    finally:
        loans.give_back(loan)


@public
def share(obj: T) -> Shared[T]:
    """Copies the value to shared memory, once, for any number of processes on this machine."""
    session = writer.write(obj, Destination())
    section = writer.python_section(session)
    name = f"ironpickle-{os.urandom(12).hex()}"
    return Shared(_Memory(session.native.write_to_memory(section, name, free_memory())))
