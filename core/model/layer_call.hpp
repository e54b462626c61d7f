// Calls a layer with any number of tensors, and with keywords.
//
// A layer has one of three kinds of `forward`, which are tried in this order:
//
// - A Python subclass's, which takes whatever its signature does.
// - A MultiLayer's `forward_many`, which takes what its `takes` says.
// - Layer's own virtual, which takes one tensor. Every plugin that was built with 0.1.0 has this.
//
// The hooks run around it. One that Python gave is stored as a hook of one tensor, but a Python
// callable has no fixed signature, so it is given a tuple where there are several.
#pragma once

#include "core/value/guest_layers.hpp"

namespace ironpickle::internal {

bool is_extended(const Layer& layer);
/// Of its class, for messages.
std::string layer_name(const Layer& layer);
/// Throws if layers have called each other too deeply.
void require_stack();

/// While one exists, it notes whether a hook on this thread changes an input or an output. No
/// `backward` knows of such a change.
class HookWatch {
 public:
  HookWatch();
  HookWatch(const HookWatch&) = delete;
  HookWatch& operator=(const HookWatch&) = delete;
  ~HookWatch();

  /// The name of a layer whose hook has done so, or empty.
  std::string changed_layer;

 private:
  HookWatch* outer_;
};

/// `Layer::call_many`, whose outputs still know which tuple they came in.
LayerValues call_layer(Layer& layer, Tensors inputs, const Keywords& keywords);

/// The last two kinds only, with no hooks: what a Python subclass's `super().forward` must reach
/// for a MultiLayer.
Tensors native_forward_many(Layer& layer, const Tensors& inputs, const Keywords& keywords);

}  // namespace ironpickle::internal
