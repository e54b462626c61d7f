#include <pybind11/pybind11.h>

#include "vendor.hpp"

namespace py = pybind11;
using namespace vendor;  // NOLINT(google-build-using-namespace)

PYBIND11_MODULE(vendor, module) {
  py::class_<Counter>(module, "Counter")
      .def(py::init<int>())
      .def_readwrite("count", &Counter::count)
      .def("add", &Counter::add)
      .def(py::pickle([](const Counter& self) { return py::make_tuple(self.count); },
                      [](const py::tuple& state) { return Counter{state[0].cast<int>()}; }));
  py::class_<Opaque>(module, "Opaque").def(py::init<int>()).def_readonly("secret", &Opaque::secret);
  py::enum_<Mode>(module, "Mode").value("fast", Mode::fast).value("exact", Mode::exact);
  py::register_exception<Failure>(module, "Failure");
  module.def("twice", twice);
  module.attr("capsule") = py::capsule("raw");
}
