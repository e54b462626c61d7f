"""The messages that most remote calls carry, in steady state between two processes; and what a new
process pays before its first load."""

import collections
import itertools
import linecache
import multiprocessing
import statistics
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy
from racing import Results, timed

import ironpickle as ip

CELL = '''
import math

SCALE = 3


def step(offset):
    return lambda x: x * SCALE + offset


class Model:
    """A class from a notebook."""

    def __init__(self, rate, name):
        self.rate, self.name, self.sizes = rate, name, [4, 8]

    def forward(self, x):
        return math.tanh(self.rate) * x + SCALE

    def __call__(self, x):
        return self.forward(x)
'''
LIBRARIES: dict[str, Any] = {"ironpickle": ip, "cloudpickle": cloudpickle}
_ROUNDS, _MESSAGES = 21, 1000


def notebook(cell: str = CELL) -> dict[str, Any]:
    """The globals that the cell leaves. Its text is kept, as a notebook's is."""
    name, scope = f"<cell {len(linecache.cache)}>", {"__name__": "__main__"}
    linecache.cache[name] = len(cell), None, cell.splitlines(keepends=True), name
    exec(compile(cell, name, "exec"), scope)
    return scope


def makers() -> dict[str, Callable[[int], Any]]:
    """Each message has new objects, with values of their own."""
    scope = notebook()

    def instance(number: int) -> Any:
        return scope["Model"](number / _MESSAGES, f"model {number}")

    def array(number: int) -> Any:
        return numpy.arange(number, number + 256, dtype="float32")

    return {
        "A lambda": scope["step"],
        "An instance of a notebook class": instance,
        "An array of 1 kB": array,
        "A task of all three": lambda it: (scope["step"](it), (instance(it), array(it)), {}),
    }


def _outcome(value: Any) -> float:
    if type(value) is tuple:
        return sum(map(_outcome, [value[0], *value[1]]))
    return float(value(2) if callable(value) else value.sum())


def _use_up(work: Callable[[Any], Any], inputs: list[Any]) -> None:
    """As a worker does, it drops each result before it makes the next."""
    for one in inputs:
        work(one)


def _receive(pipe: Connection) -> None:
    while request := pipe.recv():
        name, messages = request
        loads = LIBRARIES[name].loads
        _, seconds = timed(_use_up, loads, messages)
        pipe.send((seconds, [_outcome(loads(one)) for one in messages]))


def measure(workload: str, scale: float = 1) -> Results:
    values = list(map(makers()[workload], range(int(_MESSAGES * scale))))
    expected = list(map(_outcome, values))
    near, far = multiprocessing.Pipe()
    receiver = multiprocessing.get_context("spawn").Process(
        target=_receive, args=[far], daemon=True
    )
    receiver.start()
    results: Results = {name: {"save": [], "load": []} for name in LIBRARIES}
    for _ in range(_ROUNDS):
        for name, library in LIBRARIES.items():
            near.send((name, list(map(library.dumps, values))))
            loading, outcomes = near.recv()
            if outcomes != expected:
                raise RuntimeError(f"{name} gave a wrong value")
            _, saving = timed(_use_up, library.dumps, values)
            results[name]["save"].append(saving / len(values))
            results[name]["load"].append(loading / len(values))
    near.send(None)
    receiver.join()
    return results


_NEW_PROCESS = """
import sys, time
data, start = sys.stdin.buffer.read(), time.perf_counter()
import {} as library
value = library.loads(data) if data else None
print(time.perf_counter() - start)
"""


def start() -> dict[str, dict[str, float]]:
    """By what a new process does, and by library: the seconds from before the import."""
    values = {
        "`import`": None,
        "`import`, and a first `loads` of plain values": {"id": 7, "values": [1.5, 2.5]},
        "`import`, and a first `loads` of a lambda": makers()["A lambda"](1),
    }
    samples: dict[tuple[str, str], list[float]] = collections.defaultdict(list)
    for _, label, name in itertools.product(range(15), values, LIBRARIES):
        command = [sys.executable, "-c", _NEW_PROCESS.format(name)]
        data = b"" if values[label] is None else LIBRARIES[name].dumps(values[label])
        samples[label, name].append(float(subprocess.check_output(command, input=data)))
    return {
        label: {name: statistics.median(samples[label, name]) for name in LIBRARIES}
        for label in values
    }
