// The values of `from_python` that have no parts and no pointee.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// Sets a blank value.
void load_scalar(const abi::TypeRecord& record, py::handle object, void* value, bool exact);

[[noreturn]] void throw_wrong_type(const abi::TypeRecord& record, py::handle object,
                                   const std::string& remedy = "");
bool is_numpy(py::handle object, const char* name);

}  // namespace ironpickle::python
