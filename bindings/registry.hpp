// Types, plugins and packages, as the package's Python half sees them.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_types(py::module_& module);
void bind_plugins(py::module_& module);

}  // namespace ironpickle::python
