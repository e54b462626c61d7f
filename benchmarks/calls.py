"""The cost of one call between Python and C++, beside pybind11 and nanobind.

Ours release the GIL in C++, so each peer is measured both with its default, which holds the GIL,
and with a guard that releases it.
"""

import importlib
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nanobind
import pybind11
import report

import ironpickle as ip

HERE = Path(__file__).parent
CALLS = 200_000

INTERFACE = """
struct Counter {
  virtual ~Counter() = default;
  virtual int step(int n) { return n + 1; }
  virtual int other(int n) { return n; }
  int add(int n, double scale) const { return n + static_cast<int>(scale); }
};
int run(Counter& counter, int calls) {
  Counter* volatile unknown = &counter;  // So that each call is a virtual one.
  int n = 0;
  for (int i = 0; i != calls; ++i) n = unknown->step(n);
  return n;
}
"""
OURS = """
IRONPICKLE_VIRTUALS(Counter, step, other);
IRONPICKLE_TYPE(Counter, "Counter", method("add", &Counter::add));
IRONPICKLE_FUNCTION(run);
"""
BINDING = """
  using Release = py::call_guard<py::gil_scoped_release>;
  py::class_<Counter, Trampoline>(module, "Counter").def(py::init<>())
      .def("step", &Counter::step).def("other", &Counter::other)
      .def("add", &Counter::add).def("add_released", &Counter::add, Release());
  module.def("run", run).def("run_released", run, Release());
}
"""
PYBIND11 = f"""
#include <pybind11/pybind11.h>
namespace py = pybind11;
{INTERFACE}
struct Trampoline : Counter {{
  int step(int n) override {{ PYBIND11_OVERRIDE(int, Counter, step, n); }}
  int other(int n) override {{ PYBIND11_OVERRIDE(int, Counter, other, n); }}
}};
PYBIND11_MODULE(calls_pybind11, module) {{{BINDING}
"""
NANOBIND = f"""
#include <nanobind/nanobind.h>
#include <nanobind/trampoline.h>
namespace py = nanobind;
{INTERFACE}
struct Trampoline : Counter {{
  NB_TRAMPOLINE(Counter, 2);
  int step(int n) override {{ NB_OVERRIDE(step, n); }}
  int other(int n) override {{ NB_OVERRIDE(other, n); }}
}};
NB_MODULE(calls_nanobind, module) {{{BINDING}
"""


def build_peer(name: str, source: str, folder: Path, *flags: str) -> Any:
    (folder / f"{name}.cpp").write_text(source)
    common = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-shared", "-w"]
    python = f"-I{sysconfig.get_path('include')}"
    command = ["c++", *common, python, *flags, f"{name}.cpp", "-o", f"{name}.so"]
    subprocess.run(command, cwd=folder, check=True)
    return importlib.import_module(name)


def timers_of(module: Any, suffix: str = "") -> dict[str, Callable[[], float]]:
    """Each returns the seconds for `CALLS` calls."""

    class Overriding(module.Counter):  # type: ignore[misc]
        def step(self, n: int) -> int:
            return n + 1

    class Inheriting(module.Counter):  # type: ignore[misc]
        def other(self, n: int) -> int:
            return n

    def loop(counter: Any) -> float:
        start = time.perf_counter()
        if getattr(module, f"run{suffix}")(counter, CALLS) != CALLS:
            raise RuntimeError("a loop gave a wrong value")
        return time.perf_counter() - start

    names = {"counter": module.Counter()}
    if getattr(names["counter"], f"add{suffix}")(1, 2.0) != 3:
        raise RuntimeError("a method gave a wrong value")
    return {
        "C++ calls a virtual of a C++ object": lambda: loop(module.Counter()),
        "C++ calls one that Python has not overridden": lambda: loop(Inheriting()),
        "C++ calls an override": lambda: loop(Overriding()),
        "Python calls a method": lambda: timeit.timeit(
            f"counter.add{suffix}(1, 2.0)", globals=names, number=CALLS
        ),
    }


def measure() -> dict[str, dict[str, list[float]]]:
    """By kind of call and by contender, the seconds for one call in each round."""
    home = Path(nanobind.__file__).parent
    runtime = [f"-I{home}/include", f"-I{home}/ext/robin_map/include", "-fno-strict-aliasing"]
    with tempfile.TemporaryDirectory() as name:
        sys.path.insert(0, name)
        first = build_peer("calls_pybind11", PYBIND11, Path(name), f"-I{pybind11.get_include()}")
        second = build_peer(
            "calls_nanobind", NANOBIND, Path(name), *runtime, f"{home}/src/nb_combined.cpp"
        )
        sys.path.remove(name)
    contenders = {
        "ironpickle": timers_of(ip.compile_plugin(INTERFACE + OURS)),
        "pybind11, released": timers_of(first, "_released"),
        "pybind11, held": timers_of(first),
        "nanobind, released": timers_of(second, "_released"),
        "nanobind, held": timers_of(second),
    }
    figures: dict[str, dict[str, list[float]]] = {}
    for _ in range(15):
        for contender, timers in contenders.items():
            for call, timer in timers.items():
                figures.setdefault(call, {}).setdefault(contender, []).append(timer() / CALLS)
    return figures


def as_markdown(figures: dict[str, dict[str, list[float]]]) -> str:
    contenders = list(next(iter(figures.values())))
    rows = [["Call", *contenders], ["---"] * (len(contenders) + 1)]
    for call, seconds in figures.items():
        ours = seconds["ironpickle"]
        ratios = [
            statistics.median(theirs / own for theirs, own in zip(seconds[peer], ours, strict=True))
            for peer in contenders[1:]
        ]
        time_taken = f"{statistics.median(ours) * 1e9:.3g} ns"
        rows.append([call, time_taken, *(f"{ratio:.3g}x" for ratio in ratios)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    print(table := as_markdown(measure()))
    if "--write" in sys.argv:
        report.put_in_docs("calls", table)


if __name__ == "__main__":
    main()
