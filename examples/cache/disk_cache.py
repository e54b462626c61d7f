"""A cache on disk that outlives the process, and that an edit of the code cannot make stale.

Run it twice. Then change `STEPS` or `smooth`, or only a comment, and run it again.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ironpickle as ip

FOLDER = Path("results")
STEPS = 1000


def cached(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        file = FOLDER / f"{ip.fingerprint((function, args, options))}.ipk"
        if not file.exists():
            print("computing")
            FOLDER.mkdir(exist_ok=True)
            ip.save(function(*args, **options), file)
        return ip.restore(file)

    return call


def smooth(heat: Any) -> Any:
    # Each place gets the mean of its neighbours.
    return (np.roll(heat, 1) + np.roll(heat, -1)) / 2


@cached
def diffuse(size: int, sources: set[str]) -> Any:
    heat = np.zeros(size)
    heat[[ord(name) % size for name in sources]] = 1
    for _ in range(STEPS):
        heat = smooth(heat)
    return heat


if __name__ == "__main__":
    print(f"hottest: {diffuse(101, {'a', 'b', 'c', 'x'}).max():.6f}")
