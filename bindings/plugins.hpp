// Plugins and packages, as the Python half sees them.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_plugins(py::module_& module);

}  // namespace ironpickle::python
