"""Makes other libraries' picklers write what `dumps` would."""

import contextlib
import functools
import os
import types
from collections.abc import Callable

from ironpickle._base import rebuilders, tasks
from ironpickle._base.import_hooks import ImportWatcher
from ironpickle._base.stored_names import public
from ironpickle._messages.installation import installation
from ironpickle._workers import dask_hooks, inherited, mpi_hooks, picklers, spark_hooks

# By module, what changes it.
_PATCHES: dict[str, Callable[[contextlib.ExitStack, types.ModuleType], None]] = {
    **dict.fromkeys(picklers.CLASSES, picklers.patch),
    **dict.fromkeys(mpi_hooks.MODULES, mpi_hooks.patch),
    **dict.fromkeys(spark_hooks.MODULES, spark_hooks.patch),
    "distributed.protocol.pickle": dask_hooks.patch,
    "distributed.protocol.serialize": dask_hooks.keep_together,
}


@public
def install(*, zero_copy: bool = False) -> None:
    """Teaches the picklers of multiprocessing, joblib, Ray, Dask, Spark and mpi4py, and cloudpickle
    itself, all that `dumps` knows.

    Workers follow by themselves. With `zero_copy`, weights that arrive in read-only buffers, as
    from Ray's object store, are used in place and must not be written to.
    """
    installation.has_chosen = True
    _install(zero_copy)


@public
def uninstall() -> None:
    """Undoes `install` in this process."""
    undo, installation.undo = installation.undo, None
    installation.has_chosen, installation.zero_copy = True, False
    if undo is not None:
        undo.close()


@rebuilders.rebuilder("install")
def _follow(zero_copy: bool) -> None:
    is_same = installation.undo is not None and installation.zero_copy == zero_copy
    if not (installation.has_chosen or is_same) and tasks.is_receiving():
        _install(zero_copy)


def _install(zero_copy: bool) -> None:
    installation.zero_copy = zero_copy
    if installation.undo is None:
        installation.undo = undo = contextlib.ExitStack()
        undo.callback(ImportWatcher(_PATCHES, functools.partial(_patch, undo)).stop)


def _before_fork() -> None:
    if installation.undo is not None:
        inherited.claim_classes()


os.register_at_fork(before=_before_fork)


def _patch(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    _PATCHES[module.__name__](undo, module)
