// Which views really have bytes in common.
//
// Comparing each pair would be too slow for the 10,000 columns of a matrix, whose address ranges
// all overlap. So views are told apart in three steps, each on what the last left together: by
// their address ranges, by their columns, and by walking over all their runs in the order of
// address. The first two cost a sort. The last is exact, and costs at most a heap operation for
// each element.
#pragma once

#include <span>
#include <vector>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

/// Positions in a list of views.
using Group = std::vector<std::size_t>;

/// Splits the members, none of which may be empty. Two are in one group if they have a byte in
/// common, or are linked by others that have.
std::vector<Group> group_by_overlap(std::span<const Tensor> tensors, const Group& members);

/// Whether the views together leave out a byte between the lowest and the highest.
bool have_gaps(std::span<const Tensor> tensors);

}  // namespace ironpickle::internal
