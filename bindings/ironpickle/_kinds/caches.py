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
    if is_importable(cached, session):
        return NotImplemented
    settings = cached.cache_parameters()
    attributes = {name: value for name, value in vars(cached).items() if name != "cache_parameters"}
    return *made("cache", cached.__wrapped__, settings["maxsize"], settings["typed"]), attributes


def is_importable(wrapper: Any, session: Session) -> bool:
    """Whether the receiver has a decorator's result under the name of what it wraps."""
    module = sys.modules.get(getattr(wrapper, "__module__", ""))
    if module is None or not hasattr(wrapper, "__qualname__") or not stock.is_named(wrapper):
        return False
    home = wrapper.__module__
    return session.goes_by_reference(wrapper) if home == "__main__" else session.is_imported(home)


@rebuilder("cache")
def _rebuild_cache(function: Any, size: int | None, typed: bool) -> Any:
    return functools.lru_cache(size, typed)(function)
