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
    ours: str = "ironpickle"
    label: str = ""
    is_charted: bool = True


_MAPPED = "mapped", "Transformer from a file, with mmap"
# By the marker of their table in the docs.
ROWS = {
    "small": [
        Row("A lambda", "cloudpickle"),
        Row("An instance of a notebook class", "cloudpickle"),
        Row("An array of 1 kB", "cloudpickle"),
        Row("A task of all three", "cloudpickle"),
        Row("Tiny dict", "cloudpickle"),
        Row("Class through an Encoder", "cloudpickle"),
        Row("Its instance through an Encoder", "cloudpickle", is_charted=False),
    ],
    "python": [
        Row("Plain values", "cloudpickle"),
        Row("Instances", "cloudpickle"),
        Row("Instances", "Fory"),
        Row("Dataclass instances", "cloudpickle", is_charted=False),
        Row("Dataclass instances", "Fory"),
    ],
    "tensors": [
        Row("Transformer to bytes", "cloudpickle"),
        Row("300 tensors to bytes", "cloudpickle"),
        Row("Transformer out of band", "cloudpickle"),
        Row("300 tensors out of band", "cloudpickle", is_charted=False),
        Row("Transformer to a file", "torch"),
        Row("Transformer to a file", "safetensors"),
        Row("Transformer to a file", "torch", *_MAPPED),
        Row("Transformer to a file", "safetensors", *_MAPPED),
        Row("Array to a process", "Queue"),
    ],
    "native": [
        Row("Records", "cereal"),
        Row("Records", "Boost", is_charted=False),
        Row("Records", "msgpack", is_charted=False),
        Row("Records", "a codec by hand"),
        Row("Graph", "cereal"),
        Row("Graph", "Boost", is_charted=False),
        Row("Graph from Python", "our C++", is_charted=False),
        Row("Message", "cereal"),
        Row("Message", "cereal", "Encoder", "Message, on a warm Encoder"),
        Row("Graph of cereal types", "cereal"),
        Row("Vector of a cereal type", "cereal"),
        Row("Vector of a versioned cereal type", "cereal", is_charted=False),
    ],
}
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


def _speed(figures: Any, listed: list[Row]) -> str:
    rows = []
    for row in listed:
        ours, cells = figures["workloads"][row.workload][row.ours], []
        for way in WAYS:
            ratio = _ratio(figures, row, way)
            cells.append(f"{_times(ratio)} ({duration(median(ours[way]))})" if ratio else "")
        rows.append([row.label or row.workload, row.peer, *cells])
    return table(["Workload", "Beside", "Save", "Load"], rows)


def _times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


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
    def growth(name: str, one: str, keys: tuple[str, ...]) -> str:
        small, large = (results.get(one, {}) for results in figures["tenfold"][name])
        found = (median(large[key]) / median(small[key]) for key in keys if key in small)
        return " / ".join(f"{ratio:.1f}x" for ratio in found)

    rows = []
    for name, (_, large) in figures["tenfold"].items():
        peer = next(one for one in large if one not in ("ironpickle", "cold"))
        cells = [growth(name, one, WAYS) for one in ("ironpickle", "cold", peer)]
        memory = [growth(name, one, ("peak",)) for one in ("ironpickle", peer)]
        rows.append([name, peer, *cells, *memory])
    header = ["Workload", "Beside", "Save / load", "With cold caches", "The peer's"]
    return table([*header, "Memory", "The peer's"], rows)


def _start(figures: Any) -> str:
    rows = [
        [label, duration(ours := seconds["ironpickle"]), f"{ours / seconds['cloudpickle']:.2f}x"]
        for label, seconds in figures["start"].items()
    ]
    return table(["A new process", "Takes", "Of cloudpickle's time"], rows)


def _header_row(seconds: dict[str, float], mode: str, label: str) -> list[str]:
    ratio = seconds[mode] / seconds["cereal"]
    return [label, f"{duration(seconds[mode])}, {ratio:.1f}x cereal's time"]


def _others(figures: Any) -> str:
    steps = [f"{step} {duration(one)}" for step, one in figures["cold start"].items()]
    fewer = _ratio(figures, Row("Class through an Encoder", "cloudpickle"), "bytes")
    ours, theirs, unchanged = (
        duration(figures["cell"][key]) for key in ("compile", "peer_compile", "unchanged")
    )
    undeclared = figures["cell"]["compile"] / figures["cell"]["declared_compile"]
    rows = [
        ["A worker's first model with a plugin", ", ".join(steps)],
        ["The class through an Encoder", f"{fewer:.0f}x fewer bytes than cloudpickle"],
        ["An edited `%%cpp` cell", f"{ours}, and {theirs} as a pybind11 module"],
        ["That cell with no declaration", f"{undeclared:.2f}x the time that it takes with one"],
        ["An unchanged cell", unchanged],
        ["That cell's plugin in a message", f"{figures['cell']['size'] / 1000:.0f} kB"],
        _header_row(figures["header"], "default", "A header of 30 unused declarations"),
        _header_row(figures["header"], "on use", "The same, with `IRONPICKLE_REGISTER_ON_USE`"),
    ]
    return table(["Also", "Figure"], rows)


def as_markdown(figures: Any) -> dict[str, str]:
    """By their markers."""
    others = {"start": _start, "limits": _tensor_paths, "growth": _scaling, "others": _others}
    tables = {marker: _speed(figures, rows) for marker, rows in ROWS.items()}
    return tables | {marker: part(figures) for marker, part in others.items()}


def as_svg(figures: Any) -> str:
    """Bars on a logarithmic scale, from a line at the peer's speed."""
    rows = [row for listed in ROWS.values() for row in listed if row.is_charted]
    left, decade, pitch = 440, 145, 28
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
        parts.append(f'<text x="{left - 100}" y="{top + 14}" text-anchor="end">{label}</text>')
        for way, y in zip(WAYS, (top + 5, top + 16), strict=True):
            if ratio := _ratio(figures, row, way):
                end = round(left + decade * math.log10(ratio))
                parts += [
                    f'<path d="M{left} {y}H{end}" stroke="{colours[way]}" stroke-width="10"/>',
                    f'<text x="{max(end, left) + 4}" y="{y + 4}" font-size="10">{ratio:.3g}</text>',
                ]
    return "\n".join([*parts, "</svg>\n"])
