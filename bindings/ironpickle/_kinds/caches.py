"""Cached functions, which arrive with their settings and an empty cache."""

import functools
import sys
from typing import TYPE_CHECKING, Any

from ironpickle import _cloudpickle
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
