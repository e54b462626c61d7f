"""Measures each workload beside its peers in one run, and prints the ratios.

The figures also go to BUILD/benchmarks.json. docs/performance.md describes each workload.
"""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cell
import header
import objects
import report
import small
from racing import Results


def native(build: Path, workload: str, count: int, scale: float) -> Results:
    command = [str(build / "benchmarks/native_benchmark"), workload, str(int(count * scale))]
    results: Results = json.loads(subprocess.check_output(command))
    return results


def with_torch(name: str, *args: Any) -> Any:
    """Torch is imported late, since its objects would slow the collector in the other workloads."""
    import models

    return getattr(models, name)(*args)


def workloads(build: Path, scratch: Path) -> dict[str, tuple[Callable[[float], Results], float]]:
    """Each at a scale; and the other scale to measure it at, ten times as large or as small."""

    def to_bytes(model: str, out_of_band: bool, scale: float) -> Any:
        return with_torch("to_bytes", with_torch(model, scale), out_of_band)

    partial = functools.partial
    return {
        "Records": (partial(native, build, "records", 100_000), 10),
        "Graph": (partial(native, build, "graph", 100_000), 10),
        "Graph of cereal types": (partial(native, build, "cereal-graph", 100_000), 10),
        "Vector of a cereal type": (partial(native, build, "points", 1_000_000), 0.1),
        "Vector of a versioned cereal type": (
            partial(native, build, "versioned-points", 1_000_000),
            1,
        ),
        "Message": (partial(native, build, "message", 10_000), 1),
        "Graph from Python": (partial(objects.graph, build), 10),
        **{name: (partial(small.measure, name), 1) for name in small.makers()},
        "Class through an Encoder": (partial(objects.notebook_class, False), 0.1),
        "Its instance through an Encoder": (partial(objects.notebook_class, True), 1),
        "Plain values": (objects.plain_values, 0.1),
        "Tiny dict": (lambda scale: objects.tiny_dict(), 1),
        "Instances": (partial(objects.instances, objects.Point), 0.1),
        "Dataclass instances": (partial(objects.instances, objects.Pair), 0.1),
        "Transformer to bytes": (partial(to_bytes, "transformer", False), 0.1),
        "300 tensors to bytes": (partial(to_bytes, "many_tensors", False), 0.1),
        "Transformer out of band": (partial(to_bytes, "transformer", True), 0.1),
        "300 tensors out of band": (partial(to_bytes, "many_tensors", True), 0.1),
        "Transformer to a file": (
            lambda scale: with_torch("to_file", with_torch("transformer", scale), scratch),
            0.1,
        ),
        "Array to a process": (partial(with_torch, "to_process"), 0.1),
    }


def measure(build: Path, scratch: Path) -> dict[str, Any]:
    figures: dict[str, Any] = {"workloads": {}, "tenfold": {}}
    for name, (run, other) in workloads(build, scratch).items():
        print(f"{name}…", file=sys.stderr)
        results = figures["workloads"][name] = run(1)
        if other != 1:
            figures["tenfold"][name] = (results, run(other))[:: 1 if other > 1 else -1]
    figures["start"] = small.start()
    figures["header"] = header.measure()
    figures["bandwidth"] = with_torch("bandwidth", scratch)
    return figures | {"cold start": objects.cold_start(build, scratch), "cell": cell.measure()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", help="print the raw figures of the workloads that match")
    parser.add_argument("--write", action="store_true", help="also put the figures in the docs")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory(dir=build) as scratch, tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        if arguments.only:
            for name, (run, _) in workloads(build, Path(scratch)).items():
                if re.search(arguments.only, name):
                    print(name, run(1), flush=True)
            return
        figures = measure(build, Path(scratch))
    (build / "benchmarks.json").write_text(json.dumps(figures, indent=2))
    tables = report.as_markdown(figures)
    print(*tables.values(), sep="\n")
    if arguments.write:
        for marker, table in tables.items():
            report.put_in_docs(marker, table)
        report.PAGE.with_suffix(".svg").write_text(report.as_svg(figures))


if __name__ == "__main__":
    main()
