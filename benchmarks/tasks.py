"""Tasks per second on each engine after `install()`, beside the same program without it.

Both programs stay up, and take turns.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import report

ENGINES = {"ray": "Ray", "dask": "Dask", "pool": "A spawn pool"}
_ROUNDS = 11
_ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
# With these, and with what task_driver.py sets, Ray asks no outside address.
_OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@contextlib.contextmanager
def driver(*arguments: str) -> Iterator[Callable[[str], float]]:
    command = [*_ISOLATED, sys.executable, str(Path(__file__).with_name("task_driver.py"))]
    with tempfile.TemporaryDirectory() as home:
        own = {"HOME": home, "TMPDIR": home, "PATH": f"{os.environ['PATH']}:/usr/sbin"}
        with subprocess.Popen(
            [*command, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=own | _OFFLINE | {"OMP_NUM_THREADS": "1"},
            text=True,
        ) as process:

            def rate_of(kind: str) -> float:
                assert process.stdin
                assert process.stdout
                print(kind, file=process.stdin, flush=True)
                return float(process.stdout.readline())

            yield rate_of


def row_for(engine: str) -> list[str]:
    cells = [ENGINES[engine]]
    with driver(engine, "install") as ours, driver(engine) as theirs:
        for kind in ("trivial", "model"):
            _, *rounds = [(ours(kind), theirs(kind)) for _ in range(1 + _ROUNDS)]
            ratio, rate = median(a / b for a, b in rounds), median(a for a, _ in rounds)
            cells.append(f"{ratio:.2f}x ({rate:,.0f} a second)")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ENGINES)
    parser.add_argument("--write", action="store_true", help="also put the figures in the docs")
    arguments = parser.parse_args()
    rows = [row_for(one) for one in ([arguments.only] if arguments.only else ENGINES)]
    print(table := report.table(["Engine", "Trivial tasks", "Tasks that hold a model"], rows))
    if arguments.write:
        report.put_in_docs("tasks", table)


if __name__ == "__main__":
    main()
