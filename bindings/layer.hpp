// Layer's methods, and the calls that C++ makes into Python subclasses and callables.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_layer(py::module_& module);

/// Makes this interpreter the library's guest.
void become_guest();

}  // namespace ironpickle::python
