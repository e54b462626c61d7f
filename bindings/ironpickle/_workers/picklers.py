"""Puts our writer in the place of an engine's: in its `Pickler` class, or as a function."""

import contextlib
import functools
import pickle
import types
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from ironpickle._base import rebuilders, tasks
from ironpickle._base.envelope import Call
from ironpickle._messages.hosted import Hosted, Main
from ironpickle._messages.installation import installation
from ironpickle._reducing.manifest import Manifest
from ironpickle._workers import inherited, named_tasks, registries, spark_parcels


class _Pickler(NamedTuple):
    name: str = "Pickler"
    # Those of its constructor. The first is the file.
    parameters: tuple[str, ...] = ("file", "protocol", "buffer_callback")
    protocol: int = pickle.HIGHEST_PROTOCOL
    # Whether it writes to multiprocessing's processes, which have a `__main__` like ours.
    shares_main: bool = False


# By module. loky's pickler derives from cloudpickle's.
CLASSES = {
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
    "ray.cloudpickle.cloudpickle": _Pickler(),
    "pyspark.cloudpickle.cloudpickle": _Pickler(),
    "pyspark.cloudpickle.cloudpickle_fast": _Pickler("CloudPickler"),  # Before Spark 4.
}


def patch(undo: contextlib.ExitStack, module: types.ModuleType) -> None:
    """The class is changed in place, because its users bound it when they were imported."""
    kind, package = CLASSES[module.__name__], module.__name__.partition(".")[0]
    registries.share(undo, module)
    cls = vars(module).get(kind.name)
    if cls is None or cls.__module__ != module.__name__:
        return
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
        context = spark_parcels.context_of_command() if package == "pyspark" else None
        starts_work = context is not None or tasks.starts_work(obj, package == "ray")
        ahead = context and functools.partial(spark_parcels.send_ahead, context, [])
        self._ironpickle.dump(
            self,
            obj,
            first=functools.partial(_first_calls, starts_work, ahead),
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
        replace(undo, cls, method.__name__, method)
    if package == "multiprocessing":
        replace(undo, cls, "dumps", _with_short_cut(cls))


def _with_short_cut(pickler: Any) -> Any:
    """For multiprocessing's `dumps`, which queues and pipes call."""
    usual = vars(pickler)["dumps"].__func__

    def dumps(cls: type, obj: object, protocol: int | None = None) -> Any:
        data = named_tasks.message_for(obj, protocol) if cls is pickler else None
        return usual(cls, obj, protocol) if data is None else memoryview(data)

    return classmethod(dumps)


def replace(undo: contextlib.ExitStack, owner: object, name: str, value: object) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


Ahead = Callable[[Manifest], list[Call]]


def write(
    obj: object,
    file: IO[bytes],
    protocol: int,
    buffer_callback: Any = None,
    *,
    starts_work: bool = False,
    main: Main | None = None,
    ahead: Ahead | None = None,
) -> None:
    """For an engine that calls plain pickle. `ahead` may send carried code by another way."""
    Hosted(file, protocol, buffer_callback, None, batches=True).dump(
        _Host(file), obj, functools.partial(_first_calls, starts_work, ahead), starts_work, main
    )


class _Host(pickle.Pickler):
    """It has customised nothing."""


def _first_calls(starts_work: bool, ahead: Ahead | None, manifest: Manifest) -> list[Call]:
    """A worker's results do not install, since nobody follows a worker."""
    calls = ahead(manifest) if ahead else []
    if not starts_work and tasks.is_worker():
        return calls
    return [Call(rebuilders.make, "install", installation.zero_copy), *calls]
