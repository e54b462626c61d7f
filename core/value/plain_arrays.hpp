// Numbers in standard containers, seen as tensors, so that they can be trained.
//
// They are saved as the sequences that they are, and have no name in a state dict or a file.
#pragma once

#include "ironpickle/core/tensor.hpp"
#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// For a std::vector of float, double, int32 or int64: a record under which it is an adapted value
/// whose form is a tensor, as a dynamic Eigen matrix is. Otherwise null.
const abi::TypeRecord* as_matrix(const abi::TypeRecord& record);

/// A tensor on a number of those types, or on an array of them with any number of axes. It does not
/// keep the value alive. Otherwise undefined.
Tensor inline_tensor(const abi::TypeRecord& record, void* value);

/// Whether the type is such a vector or array, or a container of them.
bool may_hold_plain_arrays(const abi::TypeRecord& record);

}  // namespace ironpickle::internal
