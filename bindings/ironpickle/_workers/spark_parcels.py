"""Sends each plugin, library and carried module to Spark's executors once, as a broadcast.

A stage's function, or a broadcast of the user's, then only names those broadcasts, and Spark gives
them to each task that has it. An RDD's data keeps its own copies: it may be saved to a file, which
outlives the broadcasts.
"""

import pickle
import sys
import weakref
from typing import Any

from ironpickle._base import tasks
from ironpickle._base.envelope import Call
from ironpickle._reducing.manifest import Entry, Manifest

_sent: weakref.WeakKeyDictionary[Any, dict[Entry, Any]] = weakref.WeakKeyDictionary()


def context_of_command() -> Any:
    """The `SparkContext`, if what is being pickled is the function of a stage or of a UDF.

    Other modules have bound that function's name, so it cannot be wrapped.
    """
    for frame in tasks.callers():
        if frame.f_code.co_name == "_prepare_for_python_RDD":
            return frame.f_locals.get("sc")
    return None


def send_ahead(context: Any, used: list[Any], manifest: Manifest) -> list[Call]:
    """Returns the calls that load what the message then lacks. `used` gets their broadcasts."""
    sent, deliveries = _sent.setdefault(context, {}), manifest.deliveries()
    for entry, calls in deliveries.items():
        if entry not in sent:
            sent[entry] = broadcast = context.broadcast(pickle.dumps(calls()))
            # The driver reads a broadcast's value as an executor does.
            registry = sys.modules[type(broadcast).__module__]._broadcastRegistry
            registry[broadcast._jbroadcast.id()] = broadcast
        used.append(sent[entry])
    manifest.leave_out(deliveries.keys())
    return [Call(pickle.loads, Call(getattr, one, "value")) for one in used]
