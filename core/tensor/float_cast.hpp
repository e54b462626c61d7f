// Casts among float16, bfloat16, float32 and float64, to the nearest value and ties to even.
#pragma once

#include <optional>

#include "ironpickle/core/tensor.hpp"

namespace ironpickle::internal {

bool is_castable(DType dtype);
/// Whether `to` holds every value of `from`.
bool is_widening(DType from, DType to);

/// A tensor that has that dtype already, or one that is not castable, is returned as it is.
/// Nothing if a finite value is too large for the dtype.
std::optional<Tensor> cast_floats(const Tensor& tensor, DType to);

}  // namespace ironpickle::internal
