"""Makes other libraries' picklers write what `dumps` would."""

import contextlib
import functools
import multiprocessing.process
import os
import pickle
import types
from collections.abc import Callable
from typing import Any

from ironpickle._base import rebuilders, stock
from ironpickle._base.envelope import Call
from ironpickle._base.import_hooks import ImportWatcher
from ironpickle._messages.hosted import Hosted
from ironpickle._messages.installation import installation
from ironpickle._workers import inherited

_MULTIPROCESSING = "multiprocessing.reduction"
_RAY = "ray.cloudpickle.cloudpickle"
# Each module, and its pickler. loky's and joblib's own derive from these.
_PICKLERS = {
    _MULTIPROCESSING: "ForkingPickler",
    "cloudpickle.cloudpickle": "Pickler",
    "joblib.externals.cloudpickle.cloudpickle": "Pickler",
    _RAY: "Pickler",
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
    if not installation.has_chosen:
        _install(zero_copy)


def _install(zero_copy: bool) -> None:
    installation.zero_copy = zero_copy
    if installation.undo is None:
        installation.undo = undo = contextlib.ExitStack()
        inherited.note_earlier_forks()
        undo.callback(ImportWatcher([*_PICKLERS, _DASK], functools.partial(_patch, undo)).stop)


os.register_at_fork(before=lambda: inherited.note_fork() if installation.undo else None)


def _patch(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    (_patch_dask if module.__name__ == _DASK else _patch_pickler)(undo, module)


def _patch_dask(undo: contextlib.ExitStack, module: Any) -> None:
    """Dask asks cloudpickle last. Plain pickle and its serializers for models would lose ties."""
    if not {"cloudpickle", "dask_serialize", "pickle"} <= vars(module).keys():
        return
    registry = module.dask_serialize
    stock_dispatch = registry.dispatch

    def dispatch(cls: type) -> Any:
        packages = {str(base.__module__).partition(".")[0] for base in cls.__mro__}
        if packages & {"keras", "torch"}:
            raise TypeError(f"No dispatch for {cls}")
        return stock_dispatch(cls)

    undo.callback(delattr, registry, "dispatch")
    registry.dispatch = dispatch
    undo.callback(setattr, module, "pickle", module.pickle)
    module.pickle = types.SimpleNamespace(**vars(pickle) | {"dumps": module.cloudpickle.dumps})


def _patch_pickler(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    """The class is changed in place, because its users bound it when they were imported."""
    cls = getattr(module, _PICKLERS[module.__name__], None)
    if cls is None:
        return
    is_multiprocessing = module.__name__ == _MULTIPROCESSING
    if not is_multiprocessing:
        stock.share_registry(module)
    stock_init, stock_dump = cls.__init__, cls.dump
    stock_override = getattr(cls, "reducer_override", lambda self, obj: NotImplemented)

    def __init__(
        self: Any, file: Any, protocol: int | None = None, *args: Any, **keywords: Any
    ) -> None:
        stock_init(self, file, protocol, *args, **keywords)
        if protocol is None:
            protocol = pickle.DEFAULT_PROTOCOL if is_multiprocessing else pickle.HIGHEST_PROTOCOL
        callback = keywords.get("buffer_callback", args[-1] if args else None)
        self._ironpickle = Hosted(
            file, protocol, callback if callable(callback) else None, reducer_override, batches=True
        )

    def dump(self: Any, obj: object) -> None:
        if not hasattr(self, "_ironpickle"):
            stock_dump(self, obj)
            return
        self._ironpickle.dump(
            self,
            obj,
            first=[Call(rebuilders.make, "install", installation.zero_copy)],
            needs_first=_starts_work(obj, module.__name__),
            shared_main=inherited.InheritedNames() if is_multiprocessing else frozenset(),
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


def _starts_work(obj: object, pickler: str) -> bool:
    """A process or a task may be plain data, and still have results that need us."""
    if pickler == _RAY:
        return isinstance(obj, types.FunctionType)
    is_from_dask = str(type(obj).__module__).startswith("dask.")
    return is_from_dask or isinstance(obj, multiprocessing.process.BaseProcess)
