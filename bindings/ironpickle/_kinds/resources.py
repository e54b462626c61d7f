"""Caches, which arrive empty; files and modules, which the receiver may have; and our errors."""

import functools
import io
import sys
import types
from typing import TYPE_CHECKING, Any

from ironpickle import _cloudpickle
from ironpickle._errors import Error, SaveError, also
from ironpickle._kinds import foreign, made, rebuilder, reducer

if TYPE_CHECKING:
    from ironpickle._session import Session


@reducer(type(functools.cache(len)))
def _reduce_cache(cached: Any, session: "Session") -> Any:
    module = sys.modules.get(getattr(cached, "__module__", ""))
    if module is not None and hasattr(cached, "__qualname__") and foreign.is_named(cached):
        is_main = cached.__module__ == "__main__"
        if session.goes_by_reference(cached) if is_main else _cloudpickle.goes_by_reference(module):
            return NotImplemented
    settings = cached.cache_parameters()
    attributes = {name: value for name, value in vars(cached).items() if name != "cache_parameters"}
    return *made("cache", cached.__wrapped__, settings["maxsize"], settings["typed"]), attributes


@rebuilder("cache")
def _rebuild_cache(function: Any, size: int | None, typed: bool) -> Any:
    return functools.lru_cache(size, typed)(function)


@reducer(io.TextIOWrapper)
def _reduce_text_file(file: io.TextIOWrapper, session: "Session") -> Any:
    if file is not sys.stdout and file is not sys.stderr and not file.closed and file.writable():
        raise SaveError(
            "cannot save a file that is open for writing: the receiver's writes would be lost. "
            "Send its path, or leave it out in __getstate__."
        )
    return _cloudpickle.reducers[io.TextIOWrapper](file)


@reducer(types.ModuleType, subclasses=True)
def _reduce_module(module: types.ModuleType, session: "Session") -> Any:
    if type(module) is not types.ModuleType and sys.modules.get(module.__name__) is not module:
        return NotImplemented
    return session.needs.reduce(module) or _cloudpickle.reducers[types.ModuleType](module)


@rebuilder("error")
def _rebuild_error(ours: type[Error], builtin: type[Exception], *args: object) -> Error:
    return also(ours, builtin)(*args)
