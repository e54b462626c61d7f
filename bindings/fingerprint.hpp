// Digests of Python values, which tell whether a class has changed since it was last sent.
//
// A digest depends on values and not on addresses. It is checked for every message, so the common
// parts of a class are read here, and only other objects go to a callback.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_fingerprint(py::module_& module);

}  // namespace ironpickle::python
