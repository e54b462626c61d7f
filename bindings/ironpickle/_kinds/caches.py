"""Cached functions, which arrive with their settings and an empty cache."""

import functools
import sys
from typing import Any

from ironpickle._base import stock
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session


@reducer(type(functools.cache(len)))
def _reduce_cache(cached: Any, session: Session) -> Any:
    module = sys.modules.get(getattr(cached, "__module__", ""))
    if module is not None and hasattr(cached, "__qualname__") and stock.is_named(cached):
        is_main = cached.__module__ == "__main__"
        if session.goes_by_reference(cached) if is_main else stock.goes_by_reference(module):
            return NotImplemented
    settings = cached.cache_parameters()
    attributes = {name: value for name, value in vars(cached).items() if name != "cache_parameters"}
    return *made("cache", cached.__wrapped__, settings["maxsize"], settings["typed"]), attributes


@rebuilder("cache")
def _rebuild_cache(function: Any, size: int | None, typed: bool) -> Any:
    return functools.lru_cache(size, typed)(function)
