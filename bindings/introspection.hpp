// What the pickler must know about an object, and Python code cannot find out.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_introspection(py::module_& module);

}  // namespace ironpickle::python
