// The native side of `dumps` and `loads`: one graph and one table of tensors for a whole pickle.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_dump(py::module_& module);
void bind_load(py::module_& module);

/// After-load hooks wait for the Python halves, and so run last. But if a `__setstate__` calls
/// into C++ meanwhile, they must run first.
void finish_open_loads();

}  // namespace ironpickle::python
