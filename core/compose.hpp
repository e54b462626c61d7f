// Builds containers from values whose types are known only by their records.
#pragma once

#include <vector>

#include "reflect/value.hpp"

namespace ironpickle::internal {

/// Gives an existing value the contents of another, which it may move from.
void assign(const abi::TypeRecord& record, void* existing, void* source);

/// A container, tuple, optional or variant. `count` is as for `TypeRecord::fill`. Throws Mismatch.
Value compose(const abi::TypeRecord& record, std::size_t count, const std::vector<Value>& parts);

}  // namespace ironpickle::internal
