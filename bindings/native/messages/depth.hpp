// The check that ends a shallow pass of the pickler. depth.cpp explains the passes.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// Raises RecursionError if the session is in a shallow pass, and has used up its stack.
void check_depth(py::handle session);

}  // namespace ironpickle::python
