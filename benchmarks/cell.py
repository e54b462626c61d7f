"""How long a small class takes to compile: as a cell, with a declaration, and with pybind11."""

import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pybind11

import ironpickle as ip

CELL = """
struct Scale : ip::Layer {
  Scale() = default;
  explicit Scale(float factor) : factor(factor) {}
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& v : y.values<float>()) v *= factor;
    return y;
  }
  void reset() { factor = EDIT; }
  float factor = 1;
};
"""
DECLARATION = """
IRONPICKLE_TYPE(Scale, "cell.Scale", base<ip::Layer>(), init<float>("factor"),
                field("factor", &Scale::factor), method("reset", &Scale::reset));
"""

MODULE = """
#include <pybind11/numpy.h>
namespace py = pybind11;
struct Scale {
  Scale() = default;
  explicit Scale(float factor) : factor(factor) {}
  py::array_t<float> forward(const py::array_t<float>& x) {
    py::array_t<float> y(x.request());
    for (py::ssize_t i = 0; i != y.size(); ++i) y.mutable_data()[i] *= factor;
    return y;
  }
  void reset() { factor = EDIT; }
  float factor = 1;
};
PYBIND11_MODULE(cell, module) {
  py::class_<Scale>(module, "Scale").def(py::init<>()).def(py::init<float>())
      .def("forward", &Scale::forward).def("reset", &Scale::reset)
      .def_readwrite("factor", &Scale::factor);
}
"""


def compile_module(source: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cell.cpp").write_text(source)
        includes = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
        flags = ["-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-shared", "-s"]
        subprocess.run(["c++", *flags, *includes, "cell.cpp"], cwd=folder, check=True)


def timed(work: Callable[[str], object], source: str, edit: int) -> float:
    start = time.perf_counter()
    work(source.replace("EDIT", str(edit)))
    return time.perf_counter() - start


def measure() -> dict[str, float]:
    """The first round warms both up, and makes our precompiled header."""
    ways: dict[str, tuple[Callable[[str], object], str]] = {
        "compile": (ip.compile_plugin, CELL),
        "declared_compile": (ip.compile_plugin, CELL + DECLARATION),
        "peer_compile": (compile_module, MODULE),
    }
    rounds = [{name: timed(*way, edit) for name, way in ways.items()} for edit in range(4)][1:]
    return {
        **{name: statistics.median(one[name] for one in rounds) for name in ways},
        "unchanged": timed(ip.compile_plugin, CELL, 1),
        "size": len(ip.dumps(ip.compile_plugin(CELL.replace("EDIT", "1")).Scale())),
    }
