#include <nanobind/nanobind.h>
#include <nanobind/stl/tuple.h>

#include "vendor.hpp"

namespace nb = nanobind;
using namespace vendor;  // NOLINT(google-build-using-namespace)

NB_MODULE(vendor, module) {  // NOLINT(performance-unnecessary-value-param)
  nb::class_<Counter>(module, "Counter")
      .def(nb::init<int>())
      .def_rw("count", &Counter::count)
      .def("add", &Counter::add)
      .def("__getstate__", [](const Counter& self) { return std::tuple(self.count); })
      .def("__setstate__",
           [](Counter& self, const std::tuple<int>& state) { new (&self) Counter{get<0>(state)}; });
  nb::class_<Opaque>(module, "Opaque").def(nb::init<int>()).def_ro("secret", &Opaque::secret);
  nb::enum_<Mode>(module, "Mode").value("fast", Mode::fast).value("exact", Mode::exact);
  const nb::exception<Failure> failure(module, "Failure");
  module.def("twice", twice);
  module.attr("capsule") = nb::capsule(&failure);
}
