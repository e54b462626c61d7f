// Types and signatures as plain Python data, from which `_objects/signatures.py` writes
// annotations.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// The name of the kind, the Type of a class or a declared enum, and the shapes of the parts.
py::tuple shape_of(const abi::TypeRecord& record);

/// For each parameter: its name or None, its shape, whether C++ may change it, and a tuple of its
/// default if it has one.
py::list shapes_of(const abi::TypeRecord& owner, abi::List<abi::Parameter> parameters);

}  // namespace ironpickle::python
