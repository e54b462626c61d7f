// Puts views that overlap into a storage that holds their elements, and nothing else of the memory
// that they came from.
//
// Views that leave no gaps are used where they are. Others are copied. A view that shares nothing
// becomes dense. Views that share elements must go on doing so, with only an offset and strides to
// say where theirs are. So their memory is seen as a matrix (see pattern.hpp), and the unused rows
// and columns are cut away, again and again. Two overlapping blocks of a wide matrix end as blocks
// of the smallest matrix that holds both. What cannot be cut away is zeros: a row and a column that
// cross still need the whole rectangle.
#pragma once

#include <span>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

/// Takes one view, or a group of `group_by_overlap`. Each is left as it is, or replaced by a copy,
/// so that all lie in the storage that is returned. That keeps their memory alive, and starts at an
/// address that is aligned for each.
std::shared_ptr<Storage> pack(std::span<Tensor> tensors);

}  // namespace ironpickle::internal
