"""Contenders take turns on the same data, and every result is checked."""

import ctypes
import gc
import re
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

# What saves, and what loads the result of that.
Contender: TypeAlias = tuple[Callable[[], Any], Callable[[Any], Any]]
# By contender: "save" and "load" in seconds, and other figures, with one sample for each round.
Results: TypeAlias = dict[str, dict[str, list[float]]]


def timed(work: Callable[..., Any], *args: Any, calls: int = 1) -> tuple[Any, float]:
    """Freeing the last result is not timed, so a large one never is."""
    start = time.perf_counter()
    for _ in range(calls - 1):
        work(*args)
    result = work(*args)
    return result, (time.perf_counter() - start) / calls


def race(
    contenders: dict[str, Contender],
    is_right: Callable[[Any], bool],
    rounds: int = 7,
    calls: int = 1,
) -> Results:
    results: Results = {name: {"save": [], "load": []} for name in contenders}
    for _ in range(rounds):
        for name, (save, load) in contenders.items():
            gc.collect()
            load(save())  # Nobody pays for memory that the contender before has given back.
            saved, saving = timed(save, calls=calls)
            loaded, loading = timed(load, saved, calls=calls)
            if not is_right(loaded):
                raise RuntimeError(f"{name} gave a wrong value")
            results[name]["save"].append(saving)
            results[name]["load"].append(loading)
            del saved, loaded
    return results


def peak_memory(work: Callable[[], object]) -> int:
    """How far the resident memory rises, so it counts what C++ allocates too."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    result = work()
    peak = _status_bytes("VmHWM")
    del result
    return peak - before


def peak_of_round_trip(contender: Contender) -> int:
    """What Python allocates. Its small objects reuse memory that the process has kept."""
    save, load = contender
    tracemalloc.start()
    load(save())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
