"""python task_driver.py ENGINE [install]: for each line of input, it runs a batch of the tasks that
the line names on one worker, and prints how many it finished in a second.

tasks.py runs it in new namespaces, where the only network is loopback, with an empty home folder.
"""

import contextlib
import multiprocessing
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle

MODEL_CELL = """
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.inner = nn.LayerNorm(width), nn.Linear(width, width)

    def forward(self, x):
        return x + self.inner(self.norm(x)).relu()


class Policy(nn.Module):
    def __init__(self, width=64, depth=8):
        super().__init__()
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.head = nn.Linear(width, 4)

    def forward(self, x):
        return self.head(self.blocks(x))


def score(model, number):
    with torch.no_grad():
        return round(float(model(torch.full((1, 64), number / 100)).sum()), 3)
"""
# It runs the function for each tuple of arguments, and returns the results.
Run = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]


def add(a: int, b: int) -> int:
    return a + b


def run_pickled(data: bytes) -> Any:
    function, arguments = pickle.loads(data)
    return function(*arguments)


@contextlib.contextmanager
def on_ray(is_installed: bool) -> Iterator[Run]:
    import ray

    Path.home().joinpath("ray_bootstrap_config.yaml").write_text("{}")
    offline = {"address": "local", "include_dashboard": False, "resources": {"TPU": 0}}
    remotes: dict[object, Any] = {}

    def run(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
        remote = remotes.get(function) or remotes.setdefault(function, ray.remote(function))
        return list(ray.get([remote.remote(*one) for one in calls]))

    with ray.init(num_cpus=1, object_store_memory=200 << 20, log_to_driver=False, **offline):
        yield run


@contextlib.contextmanager
def on_dask(is_installed: bool) -> Iterator[Run]:
    import distributed

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=True, **loopback
    )
    with cluster, distributed.Client(cluster) as client:
        yield lambda function, calls: client.gather(
            [client.submit(function, *one, pure=False) for one in calls]
        )


@contextlib.contextmanager
def on_pool(is_installed: bool) -> Iterator[Run]:
    def run(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
        if function is not add and not is_installed:  # A pool cannot send a notebook's classes.
            wrapped = (cloudpickle.dumps((function, one)) for one in calls)
            return list(pool.imap(run_pickled, wrapped))
        return pool.starmap(function, calls, chunksize=1)

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield run


def main(engine: str, *install: str) -> None:
    from small import notebook

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if install:
        import ironpickle

        ironpickle.install()
    scope = notebook(MODEL_CELL)
    model = scope["Policy"]()
    batches: dict[str, tuple[Callable[..., Any], list[tuple[Any, ...]]]] = {
        "trivial": (add, [(number, 1) for number in range(2000 if engine == "pool" else 200)]),
        "model": (scope["score"], [(model, number) for number in range(30)]),
    }
    with {"ray": on_ray, "dask": on_dask, "pool": on_pool}[engine](bool(install)) as run:
        for line in sys.stdin:
            function, calls = batches[line.strip()]
            start = time.perf_counter()
            results = run(function, calls)
            seconds = time.perf_counter() - start
            if results != [function(*one) for one in calls]:
                raise RuntimeError("a task gave a wrong result")
            print(len(calls) / seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
