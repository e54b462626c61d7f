// Copies named values into live parameters.
#pragma once

#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

struct Unmatched {
  /// The parameters that got no value. One that is tied to another which got one is not missing.
  std::vector<std::string> missing;
  /// The values that have no parameter. Those may be undefined tensors.
  std::vector<std::string> unexpected;
};

/// Mismatched names, and if it is `strict` the unmatched ones too, are one SchemaError, before
/// anything changes.
Unmatched assign_parameters(StateDict own, StateDict values, bool strict = true);

}  // namespace ironpickle::internal
