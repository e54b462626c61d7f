// The fields that hold a container, also inside an optional or a unique_ptr.
// `_objects/containers.py` builds Python's list, dict and set on the few operations here. A
// container behind a shared pointer is not one of these: it has other owners, and reads as a copy
// that refuses changes.
#pragma once

#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

bool is_container(const Field& field);

/// The value that Python reads from the field.
py::object show_container(Half& half, const Field& field);
/// Whether `value` is such a value, and the field has not changed since. `x.items += more` assigns
/// one back.
bool shows_container(py::handle value, Half& half, const Field& field);
/// Makes the copy that a read of this field has put off, if there is one.
void finish_read(Half& half, const Field& field);

void bind_container_fields(py::module_& module);

}  // namespace ironpickle::python
