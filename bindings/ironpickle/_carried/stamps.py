"""Tells whether files have changed, without reading them."""

import os
import time
from pathlib import Path

# A file system's clock may tick this slowly, so a second edit within it can leave the same times.
_TICK = 2.0


def _stamp_of(path: Path) -> tuple[float, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime, status.st_size, status.st_ino


class Stamps:
    """A folder counts as changed when it gains or loses an entry."""

    def __init__(self, *paths: Path) -> None:
        self._taken = time.time()
        self._stamps = {path: _stamp_of(path) for path in paths}

    def add(self, path: Path) -> None:
        """Call it before the file is read."""
        self._stamps[path] = _stamp_of(path)

    def are_the_same(self) -> bool:
        return all(_stamp_of(path) == stamp for path, stamp in self._stamps.items())

    def are_surely_the_same(self) -> bool:
        return self._latest() < self._taken - _TICK and self.are_the_same()

    def are_older_than_this_process(self) -> bool:
        """For a forked child, that is older than the fork."""
        try:
            ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]) + 1
        except OSError:
            return False
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        return self._latest() < time.time() - age

    def _latest(self) -> float:
        return max((stamp[0] for stamp in self._stamps.values() if stamp), default=0.0)
