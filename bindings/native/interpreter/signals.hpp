// Ctrl-C during long native work.
//
// Python runs a signal's handler between two bytecodes, so a native call must ask for it. Work that
// has released the GIL can run any handler. Work that holds it relies on that to keep other threads
// from changing its value, and a handler that is written in Python could hand the GIL over. So that
// work stops only for the usual Ctrl-C, and any other handler runs when it returns.
#pragma once

#include <chrono>

#include "bindings/native/interpreter/gil.hpp"
#include "core/system/interruption.hpp"

namespace ironpickle::python {

class SignalWatch final : public Interruptible {
 public:
  void check() override;

 private:
  std::chrono::steady_clock::time_point next_;
};

/// Marks a function of the module that can be stopped at any point, and leaves nothing half done.
using StopsOnSignals = py::call_guard<SignalWatch>;

}  // namespace ironpickle::python
