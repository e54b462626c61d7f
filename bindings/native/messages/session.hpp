// A `Session` of `_reducing/session.py`, as C++ reads it. That file explains its three stages.
#pragma once

#include "bindings/native/interpreter/builtins.hpp"

namespace ironpickle::python {

/// The flags of a scope that C++ reads, from `_reducing/plans.py`.
namespace scope_flag {
inline constexpr long held = 1;
inline constexpr long handed_over = 4;
inline constexpr long in_library = 8;
}  // namespace scope_flag

class Session {
 public:
  explicit Session(py::handle self) : self_(self) {}

  py::handle self() const { return self_; }
  py::object destination() const;

  /// Gives it what the reducers of this folder need, unless it has that.
  void open() const;
  /// The same for Python's reducers.
  void begin() const;
  bool has_begun() const;

  /// The plans that outlast it, or None if it must make its own.
  py::object lasting_plans() const;

  // These need `open`.

  py::object stand_ins() const;
  py::object sources() const;
  py::object definitions() const;
  /// The objects that the pickler is inside: pairs of a scope and a reduction.
  py::object entered() const;
  /// Drops the entries of finished objects, and returns the scope of the innermost other one.
  long scope() const;
  /// Its `Dump`, which is made if need be.
  py::object dump() const;
  /// None if nothing has needed one.
  py::object dump_so_far() const;

 private:
  py::handle self_;
};

void bind_session(py::module_& module);

}  // namespace ironpickle::python
