// What every layer saves besides its fields: its hooks and its mode.
#pragma once

#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

/// Copied on every change, so a hook may remove itself while it runs, and copies of a layer may
/// share one. A layer in training mode that never had a hook has none.
struct Hooks final : abi::LayerState {
  // By their numbers, which give the order across both kinds.
  std::map<std::uint64_t, Layer::PreHook> before;
  std::map<std::uint64_t, Layer::Hook> after;
  std::map<std::uint64_t, Layer::MultiPreHook> before_many;
  std::map<std::uint64_t, Layer::MultiHook> after_many;
  std::uint64_t last_id = 0;
  bool training = true;
};

struct LayerAccess {
  static std::shared_ptr<const Hooks> state(const Layer& layer) {
    return std::static_pointer_cast<const Hooks>(layer.state_);
  }

  /// Returns the number of the last hook.
  template <class Change>
  static std::uint64_t change(Layer& layer, Change change) {
    Hooks hooks = layer.state_ ? *state(layer) : Hooks();
    change(hooks);
    const std::uint64_t last_id = hooks.last_id;
    layer.state_ =
        last_id == 0 && hooks.training ? nullptr : std::make_shared<Hooks>(std::move(hooks));
    return last_id;
  }
};

}  // namespace ironpickle::internal
