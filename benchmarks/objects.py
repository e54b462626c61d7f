"""Python values and classes, beside cloudpickle; and the native graph, beside our own C++."""

import dataclasses
import functools
import multiprocessing
import pickle
import statistics
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import pyfory
from racing import Contender, Results, peak_of_round_trip, race, timed

import ironpickle as ip

METHOD = """
    def method_{0}(self, x, scale=2):
        "Scales and shifts."
        values = [math.tanh(one * scale) + OFFSET for one in x]
        return sum(values) / len(values) + {0}
"""


class Point:
    def __init__(self, x: int, y: float) -> None:
        self.x, self.y = x, y

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other)


@dataclasses.dataclass
class Pair:
    x: int
    y: float


def beside_cloudpickle(value: object, calls: int = 1, **more: Contender) -> Results:
    contenders: dict[str, Contender] = {
        "ironpickle": (functools.partial(ip.dumps, value), ip.loads),
        "cloudpickle": (functools.partial(cloudpickle.dumps, value), cloudpickle.loads),
        **more,
    }
    results = race(contenders, lambda loaded: bool(loaded == value), rounds=11, calls=calls)
    for name, contender in contenders.items():
        results[name]["peak"] = [peak_of_round_trip(contender)]
    return results


def plain_values(scale: float) -> Results:
    count = int(1e6 * scale) // 4
    return beside_cloudpickle([one for i in range(count) for one in (i, i / 3, str(i), None)])


def tiny_dict() -> Results:
    return beside_cloudpickle({"id": 7, "name": "tiny", "values": [1.5, 2.5]}, calls=20_000)


def instances(cls: type, scale: float) -> Results:
    """Fory keeps references, as pickle does. It compiles a codec for a registered dataclass."""
    value = [cls(number, number / 2) for number in range(int(1e5 * scale))]
    fory = pyfory.Fory(xlang=False, ref=True, strict=False)
    if dataclasses.is_dataclass(cls):  # Of any other registered class it would drop the attributes.
        fory.register(cls)
    return beside_cloudpickle(value, Fory=(functools.partial(fory.dumps, value), fory.loads))


def graph(build: Path, scale: float) -> Results:
    harness = ip.load_plugin(build / "benchmarks/libgraph_plugin.so").Harness()
    root = harness.make(int(1e5 * scale))
    contenders: dict[str, Contender] = {
        "ironpickle": (functools.partial(ip.dumps, root), ip.loads),
        "our C++": (harness.save, lambda _: harness.load()),
    }
    return race(contenders, harness.is_right, rounds=15)


def _receive(pipe: Connection) -> None:
    while messages := pipe.recv():
        loads = ip.Decoder().loads if pipe.recv() == "ironpickle" else pickle.loads
        loaded, seconds = timed(list, map(loads, messages))
        models = [one() if isinstance(one, type) else one for one in loaded]
        pipe.send((all(one.method_3([0]) == 4 for one in models), seconds))


def notebook_class(as_instance: bool, scale: float) -> Results:
    """The receiver is another process, as it must be for a class to be built."""
    source = "import math\nOFFSET = 1\nclass Model:" + "".join(map(METHOD.format, range(20)))
    notebook: dict[str, Any] = {"__name__": "__main__"}
    exec(source, notebook)
    sends = [notebook["Model"]() if as_instance else notebook["Model"]] * int(1000 * scale)
    near, far = multiprocessing.Pipe()
    receiver = multiprocessing.get_context("spawn").Process(target=_receive, args=[far])
    receiver.start()
    results: Results = {"ironpickle": {}, "cloudpickle": {}}
    for _ in range(9):
        for name, dumps in (("ironpickle", ip.Encoder().dumps), ("cloudpickle", cloudpickle.dumps)):
            messages, saving = timed(list, map(dumps, sends))
            near.send(messages)
            near.send(name)
            is_right, loading = near.recv()
            if not is_right:
                raise RuntimeError(f"{name} gave a wrong class")
            figures = {"save": saving, "load": loading, "bytes": sum(map(len, messages))}
            for key, figure in figures.items():
                results[name].setdefault(key, []).append(figure)
    near.send(None)
    receiver.join()
    return results


_WORKER = """
import pickle, sys, time
data, marks = sys.stdin.buffer.read(), [time.perf_counter()]
import numpy
from ironpickle import Layer
import ironpickle
marks.append(time.perf_counter())
plugin, message = pickle.loads(data)
marks.append(time.perf_counter())
model = ironpickle.loads(message)
marks.append(time.perf_counter())
assert model(numpy.ones(256, "f4")).shape == (256,)
marks.append(time.perf_counter())
print(*(later - earlier for earlier, later in zip(marks, marks[1:])))
"""


def cold_start(build: Path, cache: Path) -> dict[str, float]:
    """A fresh worker with an empty cache gets a plugin and a model of 1 MB."""
    layers = ip.load_plugin(build / "examples/liblayers.so")
    model = layers.Sequential([layers.Linear(256, 256) for _ in range(4)])
    data = pickle.dumps((layers, ip.dumps(model)))
    runs = [
        subprocess.check_output(
            [sys.executable, "-c", _WORKER], input=data, env={"XDG_CACHE_HOME": f"{cache}/{i}"}
        ).split()
        for i in range(7)
    ]
    medians = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return dict(zip(("import", "unpack", "load", "first call"), medians, strict=True))
