// The native side of `dumps` and `save`: one graph and one table of tensors for a whole pickle.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_dump(py::module_& module);

}  // namespace ironpickle::python
