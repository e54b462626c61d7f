"""Dask asks cloudpickle last. Plain pickle and its own serializers for models would lose ties.

A serializer that the user has registered with `dask_serialize` is used wherever Dask would use it.
"""

import contextlib
import functools
import io
import pickle
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from ironpickle._base.lazy_numpy import if_imported
from ironpickle._workers.picklers import replace

_COLLECTIONS = list, tuple, set, dict
# Whichever way these are written, they arrive the same.
_SIMPLE = {type(None), bool, int, float, str, bytes}


def patch(undo: contextlib.ExitStack, module: Any) -> None:
    """`module` is `distributed.protocol.pickle`."""
    names = {"cloudpickle", "dask_deserialize", "dask_serialize", "dumps", "pickle"}
    if not names <= vars(module).keys():
        return
    registry = module.dask_serialize
    stock_dispatch = registry.dispatch

    def dispatch(cls: type) -> Any:
        found = stock_dispatch(cls)
        of_frameworks = [registry._lookup.get(base) for base in cls.__mro__ if _is_frameworks(base)]
        if _is_dasks(found) and found in of_frameworks:
            raise TypeError(f"No dispatch for {cls}")
        return found

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        dispatch_table = _Table(module)

    def dumps(obj: object, protocol: int | None = None, buffer_callback: Any = None) -> bytes:
        file = io.BytesIO()
        Pickler(file, protocol, buffer_callback).dump(obj)
        return file.getvalue()

    replace(undo, registry, "dispatch", dispatch)
    replace(undo, module, "dumps", _writing_once(module, dumps))
    # For the modules that have imported Dask's `dumps` by name already.
    for name in ("pickle", "cloudpickle"):
        changed = vars(getattr(module, name)) | {"dumps": dumps}
        replace(undo, module, name, types.SimpleNamespace(**changed))


def _writing_once(module: Any, ours: Callable[..., bytes]) -> Callable[..., bytes]:
    """Dask's `dumps` writes a value twice if it names `__main__`: with pickle, then with
    cloudpickle. Both are ours, so once is enough."""
    stock: Callable[..., bytes] = module.dumps

    @functools.wraps(stock)
    def dumps(x: object, *, buffer_callback: Any = None, protocol: int | None = None) -> bytes:
        if module.dumps is not dumps:  # Whoever imported this by name keeps it after `uninstall`.
            return stock(x, buffer_callback=buffer_callback, protocol=protocol)
        protocol = protocol or pickle.HIGHEST_PROTOCOL
        buffers: list[pickle.PickleBuffer] = []
        is_out_of_band = buffer_callback is not None and protocol >= 5
        try:
            message = ours(x, protocol, buffers.append if is_out_of_band else None)
        except Exception:  # Dask has other ways to try, and logs the failure.
            return stock(x, buffer_callback=buffer_callback, protocol=protocol)
        for buffer in buffers:
            buffer_callback(buffer)
        return message

    return dumps


def keep_together(undo: contextlib.ExitStack, module: Any) -> None:
    """`module` is `distributed.protocol.serialize`. It would pickle the items of `(model,
    optimizer)` one by one, and the optimizer would then train a copy."""
    stock = module.serialize

    def serialize(x: object, serializers: Any = None, *args: Any, **options: Any) -> Any:
        may_pickle = serializers is None or "pickle" in serializers
        if type(x) in _COLLECTIONS and may_pickle and _may_share(x, module):
            options["iterate_collection"] = False
        return stock(x, serializers, *args, **options)

    replace(undo, module, "serialize", serialize)


def _may_share(collection: object, module: Any) -> bool:
    """Whether Dask would pickle two of its objects apart, and needs to write none itself."""
    waiting, entered, count = [collection], set(), 0
    while waiting:
        one: Any = waiting.pop()
        if type(one) in _COLLECTIONS:
            if id(one) not in entered:
                entered.add(id(one))
                waiting += one.values() if type(one) is dict else one
        elif type(one) not in _SIMPLE and type(one) is not if_imported.ndarray:
            if isinstance(one, module.Serialize | module.Serialized) or _needs_dask(one, module):
                return False
            count += 1
    return count > 1


def _needs_dask(obj: object, module: Any) -> bool:
    """Whether it has a serializer for which pickle is no substitute."""
    if not module.check_dask_serializable(obj):
        return False
    is_picklable = type(obj).__module__.partition(".")[0] in ("array", "builtins", "numpy", "scipy")
    return not (is_picklable and _is_dasks(module.dask_serialize.dispatch(type(obj))))


class _Table(dict[type, Callable[[Any], Any]]):
    """Inside another value, Dask turns to a class's serializer only if plain pickle fails."""

    def __init__(self, module: Any) -> None:
        self._serialize, self._deserialize = module.dask_serialize, module.dask_deserialize

    def __missing__(self, cls: type) -> Callable[[Any], Any]:
        # Not `dispatch`, which would import Dask's serializers for each library that it meets.
        found = next(filter(None, map(self._serialize._lookup.get, cls.__mro__)), None)
        if found is None or _is_dasks(found):
            return cloudpickle.Pickler.dispatch_table[cls]  # type: ignore[no-any-return]
        return self._reduce

    def _reduce(self, obj: object) -> Any:
        try:
            pickle.dumps(obj, 5, buffer_callback=lambda buffer: None)
        except Exception:
            return self._deserialize.dispatch(type(obj)), self._serialize(obj)
        return NotImplemented


def _is_dasks(serializer: object) -> bool:
    return str(getattr(serializer, "__module__", "")).startswith("distributed.")


def _is_frameworks(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] in ("keras", "torch")
