// Copies the elements of one view into another, whatever their strides.
#pragma once

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

/// The views have one dtype and one shape, and do not overlap each other. Elements that both repeat
/// alike, by expansion or as sliding windows, are copied once.
void copy_values(const TensorView& to, const TensorView& from);

}  // namespace ironpickle::internal
