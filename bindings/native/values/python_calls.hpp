// Calls from C++ into Python: of an override, or of the callable in a Function. They need the GIL.
#pragma once

#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

/// Throws Error if the native object has none.
py::object python_half(const void* object);

abi::Outcome call_if_overridden(const abi::OverrideCall& call);

/// As `Guest::call`.
void call_callable(const void* object, const char* method, const abi::TypeRecord& function,
                   void* const* arguments, void* result_memory);

}  // namespace ironpickle::python
