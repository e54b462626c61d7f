// The same module as with_pybind11.cpp.
#include <nanobind/nanobind.h>

namespace nb = nanobind;

[[gnu::visibility("default")]] int helper_offset();

struct Tally {
  int value;
};

NB_MODULE(with_nanobind, module) {
  module.def("offset", helper_offset);
  nb::class_<Tally>(module, "Tally")
      .def(nb::init<int>())
      .def("read", [](const Tally& tally) { return tally.value + helper_offset(); })
      .def("__getstate__", [](const Tally& tally) { return nb::make_tuple(tally.value); })
      .def("__setstate__", [](Tally& tally, const nb::tuple& state) {
        new (&tally) Tally{nb::cast<int>(state[0])};
      });
}
