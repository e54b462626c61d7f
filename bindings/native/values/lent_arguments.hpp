// The arguments of a call from C++ into Python.
//
//   def step(self, action, frame):    # Frame& frame
//       frame.time += 1               # This changes the caller's own object,
//       self.last = frame             # which may be gone once the call has returned.
//
// So a class that is passed by reference is lent: its Python object shows the C++ one for the
// length of the call. If Python still holds it then, it becomes a frozen copy.
#pragma once

#include "bindings/native/values/arguments.hpp"

namespace ironpickle::python {

class LentArguments {
 public:
  LentArguments() = default;
  LentArguments(const LentArguments&) = delete;
  LentArguments& operator=(const LentArguments&) = delete;
  ~LentArguments();

  void add(const abi::Parameter& parameter, void* value);
  void add(py::object object) { objects_.push_back(std::move(object)); }
  /// Calls the method of that name with them.
  py::object call(py::handle self, py::handle name) const;
  /// Copies Python's changes into what was passed by reference and had to be converted.
  void give_back() const;

 private:
  struct Change {
    const abi::TypeRecord* type;
    void* value;
    py::object given;
    /// A snapshot of it. Null for an instance of a bound class.
    py::object before;
  };

  py::object lend(const abi::TypeRecord& record, void* address, bool is_const);
  py::object convert_reference(const abi::TypeRecord& record, void* value);

  PerParameter<py::object> objects_;
  /// Where in `objects_` the lent objects and the Opaques are.
  std::vector<std::size_t> loans_;
  std::vector<Change> changes_;
};

}  // namespace ironpickle::python
