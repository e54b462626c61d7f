// What Python has in place of a C++ reference or a raw pointer, in calls either way.
//
// A class is the object itself. Any other value is converted, and is copied back after the call:
// into the same list, set, dict or array, or else into the `value` of an `ironpickle.Reference`.
// A type that cannot be converted is an Opaque, which Python can only pass on.
#pragma once

#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

struct Opaque {
  /// For a raw pointer, that of the pointee.
  const abi::TypeRecord* type;
  /// Null once the call that it was lent for has returned.
  void* address;
  bool is_const;
};

void bind_opaque(py::module_& module);

/// Whether Python can change its form of such a value in place.
bool changes_in_place(const abi::TypeRecord& record);

/// The C++ object behind a native object or an Opaque, as a `type`. The address is null if it is
/// something else. Raises if it must be writable, and is not.
std::shared_ptr<void> object_behind(py::handle object, const abi::TypeRecord& type, bool writable);

/// The same for the pointee of a raw pointer. None gives null, and anything else raises TypeError.
std::shared_ptr<void> pointee_behind(py::handle object, const abi::TypeRecord& pointer);

/// The whole object that a reference to a class refers to. It owns nothing. If its own class is not
/// declared, it counts as one of the reference's.
Object referred_object(const abi::TypeRecord& record, void* address);

/// The Python object that a referred one has already, or null.
py::object known_object(const Object& object);

}  // namespace ironpickle::python
