"""The option `progress`: a bar for long work, or the caller's own function."""

import contextlib
import functools
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ironpickle._base import display

# It gets the fraction of the work that is done.
Report: TypeAlias = Callable[[float], object]
Progress: TypeAlias = bool | Report | None

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def checked(progress: Progress) -> Progress:
    if progress is None or isinstance(progress, bool) or callable(progress):
        return progress
    raise TypeError(
        f"progress is None, True, False or a function, and not a {type(progress).__name__}."
    )


@contextlib.contextmanager
def reporting(progress: Progress, label: str, delay: float = 1) -> Iterator[Report]:
    """With None, a bar appears after `delay` seconds if anybody can see it, and goes at the end."""
    if callable(progress):
        progress(0.0)
        yield lambda done: done < 1 and progress(done)
        progress(1.0)
    elif checked(progress) or (progress is None and _is_watched()):
        bar = _Bar(label, 0 if progress else delay, stays=bool(progress))
        with contextlib.closing(bar):
            yield bar.show
            if progress:
                bar.show(1.0)
    else:
        yield lambda done: None


def _is_watched() -> bool:
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return True
    with contextlib.suppress(AttributeError, ValueError):  # It may be None, or closed.
        return sys.stderr.isatty()
    return False


class _Bar:
    def __init__(self, label: str, delay: float, stays: bool) -> None:
        self._label, self._stays = display.printable(label), stays
        self._due = time.monotonic() + delay
        self._shown: Any = None

    def show(self, done: float) -> None:
        with contextlib.suppress(OSError, ValueError):  # A lost terminal must not fail a save.
            if self._shown is not None:
                self._shown.update(done - self._shown.n)
            elif time.monotonic() >= self._due:
                # tqdm's own measure shows nothing on a terminal that does not tell its size.
                columns, rows = shutil.get_terminal_size()
                self._shown = _bar_class()(
                    ncols=columns - 1,
                    nrows=rows,
                    desc=self._label,
                    total=1,
                    initial=done,
                    leave=self._stays,
                    bar_format=_FORMAT,
                    mininterval=0,
                    miniters=0.01,
                )

    def close(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            if self._shown is not None:
                self._shown.close()


@functools.cache
def _bar_class() -> Any:
    """tqdm's own class starts a thread, and its lock fixes the start method of multiprocessing."""
    from tqdm import std

    bar: Any = type("Bar", (std.tqdm,), {"monitor_interval": 0})
    bar.set_lock(vars(std)["TqdmDefaultWriteLock"].th_lock)
    return bar
