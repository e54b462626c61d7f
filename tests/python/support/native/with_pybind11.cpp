// An extension module that knows nothing of ironpickle, and links the private library "helper".
#include <pybind11/pybind11.h>

namespace py = pybind11;

[[gnu::visibility("default")]] int helper_offset();

struct Tally {
  int value;
};

PYBIND11_MODULE(with_pybind11, module) {
  module.def("offset", helper_offset);
  py::class_<Tally>(module, "Tally")
      .def(py::init<int>())
      .def("read", [](const Tally& tally) { return tally.value + helper_offset(); })
      .def(py::pickle([](const Tally& tally) { return py::make_tuple(tally.value); },
                      [](const py::tuple& state) { return Tally{state[0].cast<int>()}; }));
}
