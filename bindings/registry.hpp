// The registry's types, as the Python half sees them.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_types(py::module_& module);

}  // namespace ironpickle::python
