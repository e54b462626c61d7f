"""mpi4py's two picklers: its communicators', and that of `util.pkl5`. Its executors use both.

One that the user has given other functions stays as it is.
"""

import contextlib
import gc
import io
import pickle
from typing import Any

from ironpickle._base import tasks
from ironpickle._workers import inherited, picklers

MODULES = "mpi4py.MPI", "mpi4py.util.pkl5"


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
    return any(frame.f_globals.get("__package__") == "mpi4py.futures" for frame in tasks.callers())
