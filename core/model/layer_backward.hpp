// Finds and calls a layer's `backward`: a Python subclass's, or else the one in its type's record.
#pragma once

#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

/// What a Python subclass's `super().backward` must reach. Throws if the C++ class has none.
Tensors native_backward(Layer& layer, const Tensors& inputs, const Tensors& gradients,
                        const Keywords& keywords);

/// Throws if the layer has no `backward`, or if it or a descendant would run one that was written
/// for another `forward`.
void require_backward(Layer& root);

}  // namespace ironpickle::internal
