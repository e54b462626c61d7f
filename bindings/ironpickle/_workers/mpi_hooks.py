"""mpi4py's two picklers: its communicators', and that of `util.pkl5`. Its executors use both.

One that the user has given other functions stays as it is.
"""

import contextlib
import gc
import io
import pickle
import sys
from typing import Any

from ironpickle._base import tasks
from ironpickle._workers import inherited, picklers

MODULES = "mpi4py.MPI", "mpi4py.util.pkl5"
# From `_dumps` up to the executor's code, through `pkl5`'s.
_MOST_FRAMES = 6


def patch(undo: contextlib.ExitStack, module: Any) -> None:
    _exchange(module.pickle, pickle.dumps, _dumps)
    undo.callback(_exchange, module.pickle, _dumps, pickle.dumps)


def _exchange(pickler: Any, old: object, new: object) -> None:
    """It shows its functions only to the collector."""
    held = gc.get_referents(pickler)
    if any(one is old for one in held) and any(one is pickle.loads for one in held):
        pickler.__init__(new, pickle.loads, pickler.PROTOCOL, pickler.THRESHOLD)


def _dumps(obj: object, protocol: int | None = None, buffer_callback: Any = None) -> bytes:
    file = io.BytesIO()
    picklers.write(
        obj,
        file,
        pickle.DEFAULT_PROTOCOL if protocol is None else protocol,
        buffer_callback,
        starts_work=_is_task(obj),
        main=inherited.Ranks(obj),
    )
    return file.getvalue()


def _is_task(obj: object) -> bool:
    if type(obj) is not tuple or len(obj) != 3 or not callable(obj[0]) or tasks.is_worker():
        return False
    frame: Any = sys._getframe(1)
    for _ in range(_MOST_FRAMES):
        if frame is None or frame.f_globals.get("__package__") == "mpi4py.futures":
            return frame is not None
        frame = frame.f_back
    return False
