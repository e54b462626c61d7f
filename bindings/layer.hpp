// Layer's methods.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_layer(py::module_& module);

}  // namespace ironpickle::python
