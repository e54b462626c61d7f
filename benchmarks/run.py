"""Measures each workload beside its peer in one run, and prints the ratios.

Usage: run.py BUILD_FOLDER. The figures also go to BUILD_FOLDER/benchmarks.json.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cell
import model

COUNT = 100_000


def native(build: Path, workload: str, count: int) -> dict[str, float]:
    command = [str(build / "benchmarks/native_benchmark"), workload, str(count)]
    figures: dict[str, float] = json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    )
    return figures


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"


def table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    for row in [header, ["-" * width for width in widths], *rows]:
        print(
            "| "
            + " | ".join(text.ljust(width) for text, width in zip(row, widths, strict=True))
            + " |"
        )
    print(flush=True)


def speed_row(name: str, peer: str, figures: dict[str, float]) -> list[str]:
    cells = [
        f"{figures['peer_' + way] / figures[way]:.1f}x ({duration(figures[way])})"
        for way in ("save", "load")
    ]
    return [name, peer, *cells]


def main(build: Path) -> None:
    results = {
        "records": native(build, "records", COUNT),
        "graph": native(build, "graph", COUNT),
        "message": native(build, "message", 10_000),
        **model.measure(build / "examples/liblayers.so"),
    }
    table(
        ["Workload", "Beside", "Save", "Load"],
        [
            speed_row(name, "cloudpickle" if name.startswith("model") else "cereal binary", one)
            for name, one in results.items()
        ],
    )
    table(
        ["Peak extra memory of a save", "ironpickle", "cloudpickle"],
        [
            [name, f"{one['memory']:.2%}", f"{one['peer_memory']:.2%}"]
            for name, one in results.items()
            if name.startswith("model")
        ],
    )

    keys = ["cold_save", "cold_load", "memory", "save", "load", "peer_save", "peer_load"]
    rows = []
    for name in ("records", "graph"):
        large = results[f"{name} x10"] = native(build, name, 10 * COUNT)
        rows.append([name, *(f"{large[key] / results[name][key]:.1f}x" for key in keys)])
    table(
        [
            "Ten times the objects",
            "Cold save",
            "Cold load",
            "Memory",
            "Warm save",
            "Warm load",
            "cereal save",
            "cereal load",
        ],
        rows,
    )

    one = results["cell"] = cell.measure()
    times = [
        f"{one['compile']:.2f} s",
        f"{one['peer_compile']:.2f} s",
        f"{one['compile'] / one['peer_compile']:.2f}",
    ]
    table(
        ["A small cell", "pybind11", "Ratio", "Unchanged", "In a message"],
        [[*times, duration(one["unchanged"]), f"{one['size'] / 1000:.0f} KB"]],
    )
    (build / "benchmarks.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        main(Path(sys.argv[1]))
