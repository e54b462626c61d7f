"""Tells a worker from its driver, and a task from data.

A worker follows its driver's `install`, which messages pass on as a call in their prelude. The same
bytes may also be kept in a file, or be loaded by the user's own code. So the call counts only if an
engine's own code makes the load, in a process that works for that engine.
"""

import inspect
import itertools
import multiprocessing
import multiprocessing.process
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from typing import Any

# From our pickler up to the code that makes Spark's command, or an MPI executor's task.
_MOST_CALLERS = 6


def _attribute(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _is_child() -> bool:
    is_starting = hasattr(multiprocessing.current_process(), "_inheriting")
    return is_starting or multiprocessing.parent_process() is not None


def _works_for_ray() -> bool:
    mode = getattr(_attribute("ray._private.worker", "global_worker"), "mode", None)
    return mode is not None and mode == _attribute("ray._private.worker", "WORKER_MODE")


def _runs_dasks(module: str, name: str) -> bool:
    return bool(getattr(_attribute(f"distributed.{module}", name), "_instances", None))


def _works_for_dask() -> bool:
    return _runs_dasks("worker", "Worker")


def _works_for_parl() -> bool:
    return str(_attribute("__main__", "__file__")).endswith("parl/remote/job.py")


def _works_for_spark() -> bool:
    context = _attribute("pyspark.taskcontext", "TaskContext")
    return context is not None and context.get() is not None


def _works_for_mpi() -> bool:
    """Of the ranks, only an executor's are workers."""
    return hasattr(_attribute("mpi4py.futures._core", "_tls"), "comm_server")


# The files whose code receives tasks, and whether this process is one that it receives them for.
# Dask's scheduler and Ray Client's server load each task, and write it again.
_RECEIVERS: dict[str, Callable[[], bool]] = {
    "/multiprocessing/spawn.py": _is_child,
    "/multiprocessing/queues.py": _is_child,
    "/multiprocessing/connection.py": _is_child,
    "/loky/backend/popen_loky_posix.py": _is_child,
    "/ray/_private/function_manager.py": _works_for_ray,
    "/ray/_private/serialization.py": _works_for_ray,
    "/ray/util/client/server/server_pickler.py": lambda: True,
    "/distributed/protocol/pickle.py": (
        lambda: _works_for_dask() or _runs_dasks("scheduler", "Scheduler")
    ),
    "/parl/remote/": _works_for_parl,
    "/pyspark/serializers.py": _works_for_spark,
    "/mpi4py/futures/": _works_for_mpi,
    "/mpi4py/util/pkl5.py": _works_for_mpi,
}


def is_worker() -> bool:
    engines = _works_for_ray, _works_for_dask, _works_for_parl, _works_for_spark, _works_for_mpi
    return _is_child() or any(works() for works in engines)


def is_receiving() -> bool:
    """Whether the load that is under way is that of a task, by a worker."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == "ironpickle":
        frame = frame.f_back
    path = frame.f_code.co_filename if frame else ""
    return any(part in path and applies() for part, applies in _RECEIVERS.items())


def callers() -> Iterator[types.FrameType]:
    """The few frames above the function that asks, which tell why an engine is pickling."""
    frames = traceback.walk_stack(sys._getframe(2))
    return (frame for frame, _ in itertools.islice(frames, _MOST_CALLERS))


def starts_work(obj: object, is_for_ray: bool) -> bool:
    """A process or a task may be plain data, and still have results that need us."""
    if is_for_ray:
        return issubclass(type(obj), types.FunctionType | type)
    is_from_dask = str(type(obj).__module__).startswith("dask.")
    return is_from_dask or issubclass(type(obj), multiprocessing.process.BaseProcess)
