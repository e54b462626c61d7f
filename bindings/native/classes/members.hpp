// The fields of generated classes.
#pragma once

#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

/// Who may be using the object on another thread.
enum class Seen : std::uint8_t { by_anybody, by_nobody };

void set_field(Half& half, const Field& field, py::handle value, Seen seen = Seen::by_anybody);

/// Adds the descriptors, and what `_objects/classes.py` needs to make a class of a Type.
void bind_members(py::module_& module);

/// The native object behind the receiver of a call, as a `base`. Raises TypeError if it is none.
std::shared_ptr<void> receiver(py::handle self, const abi::TypeRecord& base, bool changes_it);

}  // namespace ironpickle::python
