"""Turns the figures into Markdown tables, and into a chart."""

import html
import math
import re
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"


class Row(NamedTuple):
    workload: str
    peer: str
    # The ratios to reach for a save and for a load. Zero for none.
    targets: tuple[float, float] = (0, 0)
    ours: str = "ironpickle"
    label: str = ""


ROWS = [
    Row("Records", "cereal", (3, 2)),
    Row("Records", "Boost"),
    Row("Records", "msgpack"),
    Row("Graph", "cereal", (6, 5)),
    Row("Graph", "Boost"),
    Row("Message", "cereal", (6, 5), "Encoder", "Message, on a warm Encoder"),
    Row("Message", "cereal", (2, 2), label="Message, self-contained"),
    Row("Graph from Python", "our C++", (1 / 1.5, 1 / 1.5)),
    Row("Transformer to bytes", "cloudpickle", (5, 3)),
    Row("300 tensors to bytes", "cloudpickle", (5, 3)),
    Row("Transformer out of band", "cloudpickle", (20, 20)),
    Row("300 tensors out of band", "cloudpickle", (20, 20)),
    Row("Transformer to a file", "torch", (2, 3)),
    Row("Transformer to a file", "safetensors", (1, 0)),
    Row("Transformer to a file", "torch", (0, 4), "mapped", "Transformer from a file, with mmap"),
    Row(
        "Transformer to a file",
        "safetensors",
        (0, 1),
        "mapped",
        "Transformer from a file, with mmap",
    ),
    Row("Class through an Encoder", "cloudpickle", (40, 40)),
    Row("Its instance through an Encoder", "cloudpickle"),
    Row("Array to a process", "Queue", (10, 0)),
    Row("Plain values", "cloudpickle", (0.95, 0.95)),
    Row("Tiny dict", "cloudpickle", (0.95, 0.95)),
    Row("Instances", "cloudpickle", (1.5, 0)),
]
WAYS = "save", "load"


def duration(seconds: float) -> str:
    size, unit = next(
        (size, unit)
        for size, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
        if seconds >= size or size == 1e-6
    )
    return f"{seconds / size:.3g} {unit}"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def put_in_docs(marker: str, text: str) -> None:
    """Between the two comments that have that word."""
    between = rf"(?s)(?<=<!-- {marker} -->\n).*(?=<!-- /{marker} -->)"
    PAGE.write_text(re.sub(between, lambda _: text, PAGE.read_text()))


def _ratio(figures: Any, row: Row, key: str) -> float | None:
    results = figures["workloads"][row.workload]
    if key not in results[row.ours]:
        return None
    rounds = zip(results[row.peer][key], results[row.ours][key], strict=True)
    return float(median(theirs / ours for theirs, ours in rounds))


def _speed(figures: Any) -> str:
    rows = []
    for row in ROWS:
        cells = []
        for way, target in zip(WAYS, row.targets, strict=True):
            if (ratio := _ratio(figures, row, way)) is None:
                cells += ["", ""]
                continue
            seconds = duration(median(figures["workloads"][row.workload][row.ours][way]))
            verdict = f"{target:.2g}x{'' if ratio >= target else ', **missed**'}"
            cells += [f"{ratio:.3g}x ({seconds})", verdict if target else ""]
        rows.append([row.label or row.workload, row.peer, *cells])
    return table(["Workload", "Beside", "Save", "Target", "Load", "Target"], rows)


def _tensor_paths(figures: Any) -> str:
    rates, rows = figures["bandwidth"], []
    for name, results in figures["workloads"].items():
        ours = results["ironpickle"]
        if "size" not in ours:
            continue
        by_kind = {"bytes": ("copy", "copy"), "file": ("disk", "copy"), "process": ("copy", "")}
        limits = dict(zip(WAYS, by_kind.get(name.split()[-1], ()), strict=False))
        shares = [
            f"{ours['size'][0] / median(ours[way]) / rates[limits[way]]:.0%} of {limits[way]}"
            if way in ours and way in limits
            else ""
            for way in WAYS
        ]
        memory = [
            f"{one['memory'][0]:.1%}" if "memory" in one else ""
            for one in list(results.values())[:2]
        ]
        rows.append([name, *shares, *memory])
    copy, hashing, disk = (f"{rates[one] / 1e9:.2f} GB/s" for one in ("copy", "hash", "disk"))
    lead = (
        f"A copy runs at {copy}, XXH3 at {hashing}, and a direct write to the disk at {disk}.\n\n"
    )
    return lead + table(["Path", "Save", "Load", "Extra memory", "The peer's"], rows)


def _scaling(figures: Any) -> str:
    rows = []
    for name, (small, large) in figures["tenfold"].items():
        peer = next(one for one in small if one not in ("ironpickle", "cold", "Boost", "msgpack"))
        cells = [
            " / ".join(
                f"{median(large[one][way]) / median(small[one][way]):.1f}x"
                for way in WAYS
                if way in small[one]
            )
            if one in small
            else ""
            for one in ("ironpickle", "cold", peer)
        ]
        peaks = [one["ironpickle"].get("peak") for one in (small, large)]
        memory = f"{peaks[1][0] / peaks[0][0]:.1f}x" if peaks[0] else ""
        rows.append([name, *cells[:2], memory, f"{cells[2]} ({peer})"])
    header = ["Ten times the work", "Save / load", "With cold caches", "Memory", "The peer's"]
    return table(header, rows)


def _header_row(seconds: dict[str, float], mode: str, label: str) -> list[str]:
    ratio = seconds[mode] / seconds["cereal"]
    target = f"target 2x{'' if ratio <= 2 else ', **missed**'}"
    return [label, f"{duration(seconds[mode])}, {ratio:.1f}x cereal's time ({target})"]


def _others(figures: Any) -> str:
    steps = [f"{step} {duration(one)}" for step, one in figures["cold start"].items()]
    fewer = _ratio(figures, Row("Class through an Encoder", "cloudpickle"), "bytes")
    ours, theirs, unchanged = (
        duration(figures["cell"][key]) for key in ("compile", "peer_compile", "unchanged")
    )
    undeclared = figures["cell"]["compile"] / figures["cell"]["declared_compile"]
    rows = [
        ["A worker's cold start", ", ".join(steps)],
        ["The class through an Encoder", f"{fewer:.0f}x fewer bytes than cloudpickle (target 40x)"],
        ["An edited `%%cpp` cell", f"{ours}, and {theirs} as a pybind11 module"],
        ["That cell with no declaration", f"{undeclared:.2f}x the time that it takes with one"],
        ["An unchanged cell", unchanged],
        ["That cell's plugin in a message", f"{figures['cell']['size'] / 1000:.0f} kB"],
        _header_row(figures["header"], "default", "A header of 30 unused declarations"),
        _header_row(figures["header"], "on use", "The same, with `IRONPICKLE_REGISTER_ON_USE`"),
    ]
    return table(["Also", "Figure"], rows)


def as_markdown(figures: Any) -> str:
    return "\n".join(part(figures) for part in (_speed, _tensor_paths, _scaling, _others))


def as_svg(figures: Any) -> str:
    """Bars on a logarithmic scale, from a line at the peer's speed."""
    rows, left, decade, pitch = [row for row in ROWS if any(row.targets)], 380, 190, 30
    height, colours = pitch * len(rows) + 50, {"save": "#1f5fa8", "load": "#c2570c"}
    legend = ", ".join(f'<tspan fill="{colours[way]}">{way}</tspan>' for way in WAYS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}"',
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="860" height="{height}" fill="white"/>',
        f'<text x="{left}" y="16">Times as fast as the peer: {legend}</text>',
    ]
    for power in range(3):
        x = left + decade * power
        parts.append(f'<path d="M{x} 24V{height - 20}" stroke="#bbb"/>')
        parts.append(f'<text x="{x}" y="{height - 6}" text-anchor="middle">{10**power}x</text>')
    for index, row in enumerate(rows):
        top = 30 + pitch * index
        label = html.escape(f"{row.label or row.workload}, beside {row.peer}")
        parts.append(f'<text x="{left - 50}" y="{top + 14}" text-anchor="end">{label}</text>')
        for way, y in zip(WAYS, (top + 5, top + 16), strict=True):
            if ratio := _ratio(figures, row, way):
                end = round(left + decade * math.log10(ratio))
                parts += [
                    f'<path d="M{left} {y}H{end}" stroke="{colours[way]}" stroke-width="10"/>',
                    f'<text x="{max(end, left) + 4}" y="{y + 4}" font-size="10">{ratio:.3g}</text>',
                ]
    return "\n".join([*parts, "</svg>\n"])
