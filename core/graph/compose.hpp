// Builds containers from values whose types are known only by their records.
#pragma once

#include <vector>

#include "core/graph/copy.hpp"

namespace ironpickle::internal {

/// Gives an existing value the contents of another, which it may move from.
void assign(const abi::TypeRecord& record, void* existing, void* source,
            Settle settle = Settle::now);

/// A container, tuple, optional or variant. `count` is as for `TypeRecord::fill`. Throws Mismatch.
Value compose(const abi::TypeRecord& record, std::size_t count, const std::vector<Value>& parts,
              Settle settle = Settle::now);

}  // namespace ironpickle::internal
