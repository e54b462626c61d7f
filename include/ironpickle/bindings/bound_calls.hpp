// The functions through which ironpickle reads and makes instances of a class that a user's own
// pybind11 module binds. They are compiled into that module, so their layout is ABI.
#pragma once

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::abi {

/// Instances and classes are `PyObject*`. The caller holds the GIL.
struct BoundCalls {
  std::uint32_t record_size = sizeof(BoundCalls);
  RecordOf type = nullptr;
  /// False until `__init__` has run. `owner` stays empty if the instance does not own its object.
  bool (*get)(void* instance, std::shared_ptr<void>& owner, Pointee& pointee) = nullptr;
  /// A new reference to a new instance of the class, or of a Python subclass, that holds the
  /// object.
  void* (*make)(void* cls, const std::shared_ptr<void>& object) = nullptr;
  const std::type_info* trampoline = nullptr;
  std::shared_ptr<void> (*make_trampoline)() = nullptr;

  // Release 0.1.0 ends here.

  /// Gives the object to an instance that has none yet, as the class's `__init__` would.
  void (*hold)(void* instance, const std::shared_ptr<void>& object) = nullptr;
};

}  // namespace ironpickle::abi
