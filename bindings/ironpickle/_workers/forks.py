"""What `__main__` had when this process forked, for `inherited.py`.

That is noted from the import of the package on, since `install` may come after the pool. So this
file imports nothing heavy.
"""

import _thread
import itertools
import logging  # noqa: F401 (its hook must run after ours, as it takes a lock that imports need)
import os
import sys
import time
import types
import weakref
from functools import cache
from typing import Any

DEFINITIONS = type, types.FunctionType, type(cache(len))
_LATE = "ironpickle.", "numpy", "ml_dtypes"
_LONGEST_WAIT = 5

# By name: the definition, the process that numbered it, and its number. Forks inherit these.
numbered: dict[str, tuple[object, int, int]] = {}
_numbers = itertools.count()
# By process: the definitions that were there at its fork. A child also finds itself here, and the
# siblings that were running then.
at_fork: weakref.WeakKeyDictionary[object, dict[str, object]] = weakref.WeakKeyDictionary()


def main_globals() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def definitions() -> dict[str, Any]:
    found = main_globals().copy()
    return {name: one for name, one in found.items() if issubclass(type(one), DEFINITIONS)}


def number(name: str, definition: object) -> tuple[int, int]:
    if name not in numbered or numbered[name][0] is not definition:
        numbered[name] = definition, os.getpid(), next(_numbers)
    return numbered[name][1:]


def relatives() -> list[Any]:
    """Those that may read a queue or a pipe. A child stands for its parent."""
    import multiprocessing

    children = multiprocessing.active_children()
    if multiprocessing.parent_process() is None:
        return children
    return [*children, multiprocessing.current_process(), *at_fork.copy()]


def _await_imports() -> None:
    """A child would wait for ever for a module that another thread was importing for us. This wait
    is bounded, since that thread may need a lock that another hook has taken for the fork."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        others = sys._current_frames()
        others.pop(_thread.get_ident(), None)
        if not any(map(_is_importing, others.values())):
            return
        time.sleep(0.005)


def _is_importing(frame: types.FrameType | None) -> bool:
    """A module is locked before it is in `sys.modules`, so only the thread's stack can tell."""
    while frame is not None:
        function = frame.f_code.co_name
        if function == "_import_name" and frame.f_globals.get("__name__") == "ironpickle":
            return True
        if function == "_find_and_load" and str(frame.f_locals.get("name")).startswith(_LATE):
            return True
        frame = frame.f_back
    return False


def before_fork() -> None:
    _await_imports()
    now = definitions()
    for name, one in now.items():
        number(name, one)
    frame: types.FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__package__")).startswith("ironpickle"):
        frame = frame.f_back
    if frame and frame.f_globals.get("__name__") == "multiprocessing.popen_fork":
        for ended in set(at_fork.copy()) - set(relatives()):
            at_fork.pop(ended, None)
        at_fork[frame.f_locals["process_obj"]] = now
