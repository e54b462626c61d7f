"""Makes other libraries' picklers write what `dumps` would."""

import contextlib
import functools
import os
import pickle
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from ironpickle._base import rebuilders, tasks
from ironpickle._base.envelope import Call
from ironpickle._base.import_hooks import ImportWatcher
from ironpickle._messages.hosted import Hosted
from ironpickle._messages.installation import installation
from ironpickle._workers import dask_hooks, inherited, registries


class _Pickler(NamedTuple):
    name: str = "Pickler"
    # Those of its constructor. The first is the file.
    parameters: tuple[str, ...] = ("file", "protocol", "buffer_callback")
    protocol: int = pickle.HIGHEST_PROTOCOL
    # Whether it writes to multiprocessing's processes, which have a `__main__` like ours.
    shares_main: bool = False


_RAY = "ray.cloudpickle.cloudpickle"
# By module. loky's pickler derives from cloudpickle's.
_PICKLERS = {
    "multiprocessing.reduction": _Pickler(
        "ForkingPickler",
        ("file", "protocol", "fix_imports", "buffer_callback"),
        pickle.DEFAULT_PROTOCOL,
        shares_main=True,
    ),
    "joblib.pool": _Pickler(
        "CustomizablePickler", ("writer", "reducers", "protocol"), shares_main=True
    ),
    "cloudpickle.cloudpickle": _Pickler(),
    "joblib.externals.cloudpickle.cloudpickle": _Pickler(),
    _RAY: _Pickler(),
}
_DASK = "distributed.protocol.pickle"


def install(*, zero_copy: bool = False) -> None:
    """Teaches multiprocessing, loky, joblib, cloudpickle, Ray and Dask all that `dumps` knows.

    Workers follow by themselves. With `zero_copy`, weights that arrive in read-only buffers, as
    from Ray's object store, are used in place and must not be written to.
    """
    installation.has_chosen = True
    _install(zero_copy)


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
        undo.callback(ImportWatcher([*_PICKLERS, _DASK], functools.partial(_patch, undo)).stop)


os.register_at_fork(before=lambda: inherited.note_fork(installation.undo is not None))


def _patch(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    (dask_hooks.patch if module.__name__ == _DASK else _patch_pickler)(undo, module)


def _patch_pickler(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    """The class is changed in place, because its users bound it when they were imported."""
    kind = _PICKLERS[module.__name__]
    cls = getattr(module, kind.name, None)
    if cls is None:
        return
    registries.share(undo, module)
    stock_init, stock_dump = cls.__init__, cls.dump
    stock_override = getattr(cls, "reducer_override", lambda self, obj: NotImplemented)

    def __init__(self: Any, *args: Any, **keywords: Any) -> None:
        stock_init(self, *args, **keywords)
        given = dict(zip(kind.parameters, args, strict=False), **keywords)
        protocol = given.get("protocol")
        self._ironpickle = Hosted(
            given[kind.parameters[0]],
            kind.protocol if protocol is None else protocol,
            given.get("buffer_callback"),
            reducer_override,
            batches=True,
        )

    def dump(self: Any, obj: object) -> None:
        if not hasattr(self, "_ironpickle"):
            stock_dump(self, obj)
            return
        starts_work = tasks.starts_work(obj, module.__name__ == _RAY)
        self._ironpickle.dump(
            self,
            obj,
            first=functools.partial(_calls_for_the_receiver, starts_work),
            needs_first=starts_work,
            main=inherited.Main(obj) if kind.shares_main else None,
        )

    def reducer_override(self: Any, obj: object) -> Any:
        hosted = getattr(self, "_ironpickle", None)
        if hosted is None or hosted.under_way is None:
            return stock_override(self, obj)
        return hosted.reduce(obj)

    methods: list[Callable[..., Any]] = [__init__, dump, reducer_override]
    for method in methods:
        name = method.__name__
        if name in vars(cls):
            undo.callback(setattr, cls, name, vars(cls)[name])
        else:
            undo.callback(delattr, cls, name)
        setattr(cls, name, method)


def _calls_for_the_receiver(starts_work: bool) -> list[Call]:
    """A worker's results have none, since nobody follows a worker."""
    if tasks.is_worker() and not starts_work:
        return []
    return [Call(rebuilders.make, "install", installation.zero_copy)]
