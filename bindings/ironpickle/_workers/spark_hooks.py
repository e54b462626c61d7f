"""Spark's broadcasts, which it writes with plain pickle."""

import contextlib
import functools
from typing import IO, Any

from ironpickle._workers import picklers, spark_parcels

MODULES = "pyspark.core.broadcast", "pyspark.broadcast"


def patch(undo: contextlib.ExitStack, module: Any) -> None:
    def dump(broadcast: Any, value: object, file: IO[bytes]) -> None:
        """`value` may also be one that the user writes to a file of their own."""
        is_new = not hasattr(broadcast, "_jbroadcast")
        used: list[Any] = []
        ahead = functools.partial(spark_parcels.send_ahead, broadcast._sc, used)
        picklers.write(value, file, module.pickle_protocol, ahead=ahead if is_new else None)
        file.close()
        if used:  # On the instance, so that it outlasts `uninstall`.
            broadcast.__reduce__ = functools.partial(_reduce_with, used, broadcast.__reduce__)

    picklers.replace(undo, module.Broadcast, "dump", dump)


def _reduce_with(others: list[Any], reduce: Any) -> Any:
    """Pickling a broadcast is what makes Spark give it to the task."""
    for one in others:
        one.__reduce__()
    return reduce()
