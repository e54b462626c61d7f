"""Makes other libraries' picklers write what `dumps` would."""

import contextlib
import dataclasses
import importlib.abc
import importlib.machinery
import importlib.util
import multiprocessing.process
import os
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from ironpickle import _cloudpickle, _inherited, _kinds, _rebuild, _unpickler
from ironpickle._envelope import Call
from ironpickle._hosted import Hosted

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
_WATCHED = [*_PICKLERS, _DASK]


@dataclasses.dataclass
class _State:
    installed: bool = False
    # Whether this process has called install or uninstall. If not, it follows its senders.
    has_chosen: bool = False
    watches_forks: bool = False
    undo: contextlib.ExitStack = dataclasses.field(default_factory=contextlib.ExitStack)


_state = _State()


def install(*, zero_copy: bool = False) -> None:
    """Teaches multiprocessing, loky, joblib, cloudpickle, Ray and Dask all that `dumps` knows.

    Workers follow by themselves. With `zero_copy`, weights that arrive in read-only buffers, as
    from Ray's object store, are used in place and must not be written to.
    """
    _state.has_chosen = True
    _install(zero_copy)


def uninstall() -> None:
    """Undoes `install` in this process."""
    _state.has_chosen, _state.installed = True, False
    _unpickler.settings.zero_copy = False
    _state.undo.close()


@_kinds.rebuilder("install")
def _follow(zero_copy: bool) -> None:
    if not _state.has_chosen:
        _install(zero_copy)


def _install(zero_copy: bool) -> None:
    _unpickler.settings.zero_copy = zero_copy
    if _state.installed:
        return
    _state.installed = True
    _inherited.note_earlier_forks()
    if not _state.watches_forks:
        _state.watches_forks = True
        os.register_at_fork(before=lambda: _inherited.note_fork() if _state.installed else None)
    for name in _WATCHED:
        if name in sys.modules:
            _patch(sys.modules[name])
    watcher = _ImportWatcher()
    sys.meta_path.insert(0, watcher)
    _state.undo.callback(sys.meta_path.remove, watcher)


class _ImportWatcher(importlib.abc.MetaPathFinder):
    """Patches the libraries that are imported later."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _WATCHED:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _PatchingLoader(name, spec.loader.path)
        return spec


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        if _state.installed:
            _patch(module)


def _patch(module: types.ModuleType) -> None:
    (_patch_dask if module.__name__ == _DASK else _patch_pickler)(module)


def _patch_dask(module: Any) -> None:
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

    _state.undo.callback(delattr, registry, "dispatch")
    registry.dispatch = dispatch
    _state.undo.callback(setattr, module, "pickle", module.pickle)
    module.pickle = types.SimpleNamespace(**vars(pickle) | {"dumps": module.cloudpickle.dumps})


def _patch_pickler(module: types.ModuleType) -> None:
    """The class is changed in place, because its users bound it when they were imported."""
    cls = getattr(module, _PICKLERS[module.__name__], None)
    if cls is None:
        return
    is_multiprocessing = module.__name__ == _MULTIPROCESSING
    if not is_multiprocessing:
        _cloudpickle.share_registry(module)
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
            file, protocol, callback if callable(callback) else None, reducer_override
        )

    def dump(self: Any, obj: object) -> None:
        if not hasattr(self, "_ironpickle"):
            stock_dump(self, obj)
            return
        self._ironpickle.dump(
            self,
            obj,
            first=[Call(_rebuild.make, "install", _unpickler.settings.zero_copy)],
            needs_first=_starts_work(obj, module.__name__),
            shared_main=_inherited.InheritedNames() if is_multiprocessing else frozenset(),
        )

    def reducer_override(self: Any, obj: object) -> Any:
        hosted = getattr(self, "_ironpickle", None)
        if hosted is None or hosted.session is None:
            return stock_override(self, obj)
        return hosted.reduce(obj)

    methods: list[Callable[..., Any]] = [__init__, dump, reducer_override]
    for method in methods:
        name = method.__name__
        if name in vars(cls):
            _state.undo.callback(setattr, cls, name, vars(cls)[name])
        else:
            _state.undo.callback(delattr, cls, name)
        setattr(cls, name, method)


def _starts_work(obj: object, pickler: str) -> bool:
    """A process or a task may be plain data, and still have results that need us."""
    if pickler == _RAY:
        return isinstance(obj, types.FunctionType)
    is_from_dask = str(type(obj).__module__).startswith("dask.")
    return is_from_dask or isinstance(obj, multiprocessing.process.BaseProcess)
