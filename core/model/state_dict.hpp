// Copies named values into live parameters.
#pragma once

#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

/// Missing, unexpected and mismatched names are one SchemaError, before anything changes.
void assign_parameters(StateDict own, StateDict values);

}  // namespace ironpickle::internal
