"""A short cut for the smallest messages of multiprocessing, which a pool sends by the thousand.

One that has only a few built-in values, and functions that every receiver has, needs nothing from
us but its checksum. The general way would write the same bytes, but more slowly.
"""

import pickle
import sys
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._carried import choices
from ironpickle._workers import inherited


def message_for(obj: object, protocol: int | None) -> bytes | None:
    """None unless it is such a message."""
    if (functions := _native.functions_among_built_ins(obj)) is None:
        return None
    for function in functions:
        if not _is_everywhere(function, obj):
            return None
    try:
        data = pickle.dumps(obj, protocol)
    except Exception:  # A function's name does not lead to it.
        return None
    return _native.checksum_line(data) + data


def _is_everywhere(function: Any, message: object) -> bool:
    if type(home := function.__module__) is not str or stock.by_value_modules or choices.chosen:
        return False
    if home == "__main__":
        return inherited.pool_has(function, message)
    return home.partition(".")[0] in sys.stdlib_module_names and choices.is_settled(home)
