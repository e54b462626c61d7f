// Keeps Python from changing a field under C++ code that runs without the GIL.
//
//   Thread(target=model.total).start()    # C++ walks `model.rows`,
//   model.rows = {}                       # so this waits until it has returned.
//
// A method can reach far more than its own object, and to find out what would take a walk of the
// graph for each call. So a change asks the reverse: whether any C++ code can reach this object.
// None can if Python is its only owner and no class has a weak pointer to its type, and then the
// change goes ahead. A running call counts as an owner of its receiver and its arguments. Otherwise
// the change waits for the calls of all other threads, and is refused if they do not end in time.
//
// Python code that C++ has called is a part of that call, and cannot wait for it. Nor can two such
// pieces of code wait for each other. All the state here is guarded by the GIL.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/loans.hpp"

namespace ironpickle::python {

/// Makes the copies that reads of container fields have put off: see `_objects/readings.py`.
/// It also recalls the loans. It must run whenever C++ code is about to.
void finish_reads();

/// Whether some class has a weak pointer to this type.
bool may_have_weak_owners(const TypeEntry& type);

/// While one exists, no other thread changes a field that this one may reach. It must come before
/// any address inside an object is taken, as it may wait.
class RunningCall {
 public:
  RunningCall();
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;
  ~RunningCall();

  /// Runs C++ code without the GIL. `layer` is the object whose `forward` is all that it calls,
  /// apart from hooks: while a Python override of that runs, no C++ code is using a field.
  void run(const std::function<void()>& work, const void* layer = nullptr) const;
};

/// Makes the Python call that led to this C++ code raise the error when it ends. Where there is
/// none, as on a thread of C++'s own, it goes to `sys.unraisablehook`.
void raise_later(const std::exception_ptr& error);
/// Throws such an error now, if there is one.
void raise_postponed();

/// While one exists, C++ is calling the Python half of this object.
class CallFromCpp {
 public:
  explicit CallFromCpp(const void* object);
  CallFromCpp(const CallFromCpp&) = delete;
  CallFromCpp& operator=(const CallFromCpp&) = delete;
  ~CallFromCpp();

  /// Notes that the C++ exception being handled has just been raised in Python.
  static void note_translation();
  /// If Python has let that one through, throws the C++ exception again, for its own handlers.
  void throw_original(const py::error_already_set& error) const;

 private:
  CallFromCpp* outer_;
  std::exception_ptr original_;
  py::object translated_;
  std::exception_ptr* outer_error_;
  const void* outer_layer_;
  bool was_helper_;
  bool pauses_;
  LoanFrame frame_;
};

/// While one exists, no other thread uses the object. Throws Error if it has waited too long. The
/// caller must hold no owner of the native half yet.
class ExclusiveChange {
 public:
  explicit ExclusiveChange(Half& half) : ExclusiveChange(std::array{&half}) {}
  /// Of several objects at once.
  explicit ExclusiveChange(std::span<Half* const> halves);
  ExclusiveChange(const ExclusiveChange&) = delete;
  ExclusiveChange& operator=(const ExclusiveChange&) = delete;
  ~ExclusiveChange();

 private:
  std::optional<LoansRecalled> recalled_;
};

}  // namespace ironpickle::python
