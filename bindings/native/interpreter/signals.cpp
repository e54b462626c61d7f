#include "bindings/native/interpreter/signals.hpp"

#include <csignal>

namespace ironpickle::python {
namespace {

bool has_usual_interrupt_handler() {
  // `signal.getsignal` is written in Python, and this one is not.
  const auto signals =
      py::reinterpret_borrow<py::object>(PyDict_GetItemString(PyImport_GetModuleDict(), "_signal"));
  return signals && signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"));
}

}  // namespace

void SignalWatch::check() {
  if (PyGILState_Check() != 0) {
    if (!has_usual_interrupt_handler() || PyOS_InterruptOccurred() == 0) return;
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw py::error_already_set();
  }
  // Getting the GIL may take milliseconds, so short work never asks for it.
  constexpr std::chrono::milliseconds interval(50);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  const bool is_first = next_ == decltype(next_)();
  next_ = now + interval;
  if (is_first) return;
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace ironpickle::python
