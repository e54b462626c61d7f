"""Turns the figures into Markdown tables, and into a chart."""

import html
import math
from typing import Any, NamedTuple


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
    Row("Transformer to a file", "torch", (2, 4)),
    Row("Transformer to a file", "safetensors", (1, 1)),
    Row("Class through an Encoder", "cloudpickle", (40, 40)),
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


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _ratio(figures: Any, row: Row, key: str) -> float | None:
    results = figures["workloads"][row.workload]
    return results[row.peer][key] / results[row.ours][key] if key in results[row.ours] else None


def _speed(figures: Any) -> str:
    rows = []
    for row in ROWS:
        cells = []
        for way, target in zip(WAYS, row.targets, strict=True):
            if (ratio := _ratio(figures, row, way)) is None:
                cells += ["", ""]
                continue
            seconds = duration(figures["workloads"][row.workload][row.ours][way])
            verdict = f"{target:.2g}x{'' if ratio >= target else ', **missed**'}"
            cells += [f"{ratio:.3g}x ({seconds})", verdict if target else ""]
        rows.append([row.label or row.workload, row.peer, *cells])
    return _table(["Workload", "Beside", "Save", "Target", "Load", "Target"], rows)


def _tensor_paths(figures: Any) -> str:
    rates, rows = figures["bandwidth"], []
    for name, results in figures["workloads"].items():
        ours = results["ironpickle"]
        if "size" not in ours:
            continue
        limits = (
            {} if "band" in name else {"save": "copy", "load": "hash" if "file" in name else "copy"}
        )
        shares = [
            f"{ours['size'] / ours[way] / rates[limits[way]]:.0%} of {limits[way]}"
            if way in ours and way in limits
            else ""
            for way in WAYS
        ]
        memory = [
            f"{one['memory']:.1%}" if "memory" in one else "" for one in list(results.values())[:2]
        ]
        rows.append([name, *shares, *memory])
    lead = f"A copy runs at {rates['copy'] / 1e9:.1f} GB/s, and XXH3 at {rates['hash'] / 1e9:.1f} GB/s.\n\n"
    return lead + _table(["Path", "Save", "Load", "Extra memory", "The peer's"], rows)


def _scaling(figures: Any) -> str:
    rows = []
    for name, (small, large) in figures["tenfold"].items():
        peer = next(one for one in small if one not in ("ironpickle", "cold", "Boost", "msgpack"))
        cells = [
            " / ".join(
                f"{large[one][way] / small[one][way]:.1f}x" for way in WAYS if way in small[one]
            )
            if one in small
            else ""
            for one in ("ironpickle", "cold", peer)
        ]
        rows.append([name, *cells[:2], f"{cells[2]} ({peer})"])
    return _table(["Ten times the work", "Save / load", "With cold caches", "The peer's"], rows)


def as_markdown(figures: Any) -> str:
    start, cell = figures["cold start"], figures["cell"]
    sizes = figures["workloads"]["Class through an Encoder"]
    others = [
        [
            "A worker's cold start",
            ", ".join(f"{step} {duration(one)}" for step, one in start.items()),
        ],
        [
            "The class through an Encoder",
            f"{sizes['cloudpickle']['bytes'] / sizes['ironpickle']['bytes']:.0f}x fewer bytes than cloudpickle (target 40x)",
        ],
        [
            "An edited `%%cpp` cell",
            f"{duration(cell['compile'])}, and {duration(cell['peer_compile'])} as a pybind11 module",
        ],
        [
            "An unchanged cell",
            f"{duration(cell['unchanged'])}; its plugin adds {cell['size'] / 1000:.0f} kB to a message",
        ],
    ]
    return "\n".join(
        [
            _speed(figures),
            _tensor_paths(figures),
            _scaling(figures),
            _table(["Also", "Figure"], others),
        ]
    )


def as_svg(figures: Any) -> str:
    """Bars on a logarithmic scale, from a line at the peer's speed."""
    rows, left, decade, pitch = [row for row in ROWS if any(row.targets)], 380, 190, 30
    height = pitch * len(rows) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="860" height="{height}" fill="white"/>',
        f'<text x="{left}" y="16">Times as fast as the peer: <tspan fill="#1f5fa8">save</tspan>, <tspan fill="#c2570c">load</tspan></text>',
    ]
    for power in range(3):
        x = left + decade * power
        parts.append(
            f'<path d="M{x} 24V{height - 20}" stroke="#bbb"/><text x="{x}" y="{height - 6}" text-anchor="middle">{10**power}x</text>'
        )
    for index, row in enumerate(rows):
        top = 30 + pitch * index
        label = html.escape(f"{row.label or row.workload}, beside {row.peer}")
        parts.append(f'<text x="{left - 75}" y="{top + 14}" text-anchor="end">{label}</text>')
        for way, colour, y in zip(WAYS, ("#1f5fa8", "#c2570c"), (top + 5, top + 16), strict=True):
            if ratio := _ratio(figures, row, way):
                end = left + decade * math.log10(ratio)
                parts.append(
                    f'<path d="M{left} {y}H{end:.0f}" stroke="{colour}" stroke-width="10"/>'
                    f'<text x="{max(end, left) + 4:.0f}" y="{y + 4}" font-size="10">{ratio:.3g}</text>'
                )
    return "\n".join([*parts, "</svg>\n"])
