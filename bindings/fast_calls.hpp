// The two calls that plain data passes through, which must cost next to nothing.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_fast_calls(py::module_& module);

}  // namespace ironpickle::python
