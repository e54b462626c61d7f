"""A 400 MB model of native layers, beside cloudpickle with the same layers in plain Python."""

import ctypes
import dataclasses
import functools
import gc
import pickle
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

import ironpickle as ip

LAYERS = 100
WIDTH = 1000
ROUNDS = 7


@dataclasses.dataclass
class PlainLinear:
    weight: Any
    bias: Any


@dataclasses.dataclass
class PlainSequential:
    layers: list[PlainLinear]


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_memory(work: Callable[[], object]) -> int:
    """How far the resident memory rises, so it counts what C++ allocates too."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    result = work()
    peak = status_bytes("VmHWM")
    del result
    return peak - before


def round_trip(dumps: Any, loads: Any, model: Any, out_of_band: bool) -> tuple[float, float]:
    buffers: list[pickle.PickleBuffer] = []
    start = time.perf_counter()
    data = dumps(model, buffer_callback=buffers.append if out_of_band else None)
    middle = time.perf_counter()
    loaded = loads(data, buffers=buffers)
    end = time.perf_counter()
    if not all(
        np.array_equal(a.weight, b.weight) for a, b in zip(loaded.layers, model.layers, strict=True)
    ):
        raise RuntimeError("a load gave a wrong value")
    return middle - start, end - middle


def compare(ours: Any, plain: PlainSequential, out_of_band: bool) -> dict[str, float]:
    size = sum(layer.weight.nbytes + layer.bias.nbytes for layer in plain.layers)
    contenders = {"": (ip.dumps, ip.loads, ours), "peer_": (cloudpickle.dumps, pickle.loads, plain)}
    rounds = [
        {prefix: round_trip(*one, out_of_band) for prefix, one in contenders.items()}
        for _ in range(ROUNDS)
    ]
    figures = {}
    for prefix, (dumps, _, model) in contenders.items():
        figures[prefix + "save"] = statistics.median(one[prefix][0] for one in rounds)
        figures[prefix + "load"] = statistics.median(one[prefix][1] for one in rounds)
        save = functools.partial(dumps, model, buffer_callback=[].append if out_of_band else None)
        figures[prefix + "memory"] = peak_memory(save) / size
    return figures


def measure(plugin: Path) -> dict[str, dict[str, float]]:
    layers = ip.load_plugin(plugin)
    ours = layers.Sequential([layers.Linear(WIDTH, WIDTH, seed) for seed in range(LAYERS)])
    plain = PlainSequential([PlainLinear(layer.weight, layer.bias) for layer in ours.layers])
    return {"model": compare(ours, plain, False), "model, out of band": compare(ours, plain, True)}
