"""The kinds of object that cloudpickle refuses or changes, each with its reducer and rebuilder.

Importing a module adds its reducers to `_reducing/dispatch.py`.
"""

from ironpickle._kinds import (
    arrays,
    arrow,
    bridges,
    caches,
    exceptions,
    foreign,
    frames,
    handles,
    native,
    proxies,
    registered,
    shared_state,
    subclasses,
    threads,
    weak,
)

__all__ = [
    "arrays",
    "arrow",
    "bridges",
    "caches",
    "exceptions",
    "foreign",
    "frames",
    "handles",
    "native",
    "proxies",
    "registered",
    "shared_state",
    "subclasses",
    "threads",
    "weak",
]
