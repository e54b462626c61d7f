"""Random graphs of every kind of object, with sharing and cycles, checked in a fresh process."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from toolchain import LAYERS

import ironpickle as ip


def outline(root):
    """All that can be observed: values, classes, which objects are one, and which memory is."""
    import numpy as np

    numbers, lines, views, waiting = {}, [], [], [root]
    for obj in waiting:
        if isinstance(obj, int | float | str | bytes | None):
            lines.append(repr(obj))
        elif isinstance(obj, tuple):
            lines.append(("tuple", len(obj)))
            waiting += obj
        elif isinstance(obj, np.ndarray):
            lines.append((obj.dtype.name, obj.shape, obj.tobytes()))
            lines.append([np.shares_memory(obj, other) for other in views])
            views.append(obj)
        elif id(obj) in numbers:
            lines.append(numbers[id(obj)])
        else:
            numbers[id(obj)] = len(numbers)
            lines.append(type(obj).__name__)
            if isinstance(obj, list | dict):
                waiting.append(tuple(obj.items() if isinstance(obj, dict) else obj))
            elif hasattr(obj, "forward"):
                weight = getattr(obj, "weight", None)
                waiting += [vars(obj).get("extra"), getattr(obj, "body", None), weight]
            else:
                waiting.append(obj())
    return lines


SERVER = f"""
import pickle, sys
{inspect.getsource(outline)}
while sys.stdin.buffer.peek():
    pickle.dump(outline(pickle.loads(pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
    sys.stdout.flush()
"""


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with subprocess.Popen(
        [sys.executable, "-c", SERVER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=tmp_path_factory.mktemp("worker"),
    ) as process:
        yield process


@pytest.fixture(scope="module")
def classes():
    demo = ip.load_plugin(LAYERS)

    class Gated(demo.Residual):
        def forward(self, x):
            return x

    return demo.Linear, demo.Residual, Gated


SCALARS = st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(max_size=3)
ARRAYS = arrays.arrays(
    st.sampled_from(["f2", "f4", "i8", "u1", "c8", "?"]),
    arrays.array_shapes(min_side=0, max_side=4),
)
KINDS = ["scalar", "array", "view", "list", "tuple", "dict", "closure", "linear", "layer"]


def grow(draw, pool, classes):
    def some(kind=object):
        fitting = [one for one in pool if isinstance(one, kind)]
        return fitting[draw(st.integers(0, len(fitting) - 1))]

    match draw(st.sampled_from(KINDS)):
        case "scalar":
            return draw(SCALARS)
        case "array":
            return draw(ARRAYS)
        case "view":
            return some(np.ndarray).T[draw(st.slices(3))]
        case "list":
            return [some(), some()]
        case "tuple":
            return some(), some()
        case "dict":
            return {draw(st.text(max_size=2)): some()}
        case "closure":
            held = some()
            return lambda: held
        case "linear":
            layer = classes[0]()
            layer.weight = some(np.ndarray)
            return layer
        case _:
            return draw(st.sampled_from(classes[1:]))(some(ip.Layer))


@settings(
    derandomize=True, max_examples=300, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(data=st.data(), protocol=st.integers(0, 5))
def test_any_mix_arrives_as_it_was(worker, classes, data, protocol):
    pool = [np.arange(6.0).reshape(2, 3), classes[0](2, 2)]
    for _ in range(data.draw(st.integers(1, 15))):
        pool.append(grow(data.draw, pool, classes))
    places = st.integers(0, len(pool) - 1)
    for early, late in data.draw(st.lists(st.tuples(places, places), max_size=6)):
        if isinstance(pool[early], list):
            pool[early].append(pool[late])
        elif isinstance(pool[early], ip.Layer):
            pool[early].extra = pool[late]
    root = [pool[place] for place in data.draw(st.lists(places, min_size=1, max_size=5))]

    pickle.dump(ip.dumps(root, protocol), worker.stdin)
    worker.stdin.flush()
    assert pickle.load(worker.stdout) == outline(root)
