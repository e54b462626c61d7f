// Calling a layer, and its hooks. layer_members.cpp has its parameters and children.
#include "ironpickle/core/layer.hpp"

#include "core/system/stack.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {
namespace {

/// Copied on every change, so a hook may remove itself while it runs, and copies of a layer may
/// share one.
struct Hooks final : abi::LayerState {
  std::map<std::uint64_t, Layer::PreHook> before;
  std::map<std::uint64_t, Layer::Hook> after;
  std::uint64_t last_id = 0;
};

template <class Change>
std::uint64_t change_hooks(std::shared_ptr<const abi::LayerState>& state, Change change) {
  auto hooks = state ? std::make_shared<Hooks>(static_cast<const Hooks&>(*state))
                     : std::make_shared<Hooks>();
  change(*hooks);
  state = hooks;
  return hooks->last_id;
}

template <class Hook>
Hook required(Hook hook) {
  if (!hook) throw Error("cannot register an empty hook. Pass a closure.");
  return hook;
}

}  // namespace
}  // namespace ironpickle

IRONPICKLE_TYPE(ironpickle::Hooks, "ironpickle._Hooks", field("before", &ironpickle::Hooks::before),
                field("after", &ironpickle::Hooks::after),
                field("last_id", &ironpickle::Hooks::last_id));

namespace ironpickle {
namespace {

[[maybe_unused]] const bool layer_registered = abi::register_type(
    detail::record_of<Layer>(), abi::Naming::declared, detail::Description<Layer>::type_name);

}  // namespace

abi::LayerState::~LayerState() = default;

Layer::~Layer() = default;

Tensor Layer::operator()(const Tensor& x) {
  if (internal::stack_is_nearly_full()) {
    throw Error(
        "layers call each other too deeply for this thread's stack. Check that none contains "
        "itself.");
  }
  if (!state_) return forward(x);
  const auto hooks = std::static_pointer_cast<const Hooks>(state_);
  Tensor input = x;
  for (const auto& [id, hook] : hooks->before) {
    if (Tensor replacement = hook(*this, input)) input = std::move(replacement);
  }
  Tensor output = forward(input);
  for (const auto& [id, hook] : hooks->after) {
    if (Tensor replacement = hook(*this, input, output)) output = std::move(replacement);
  }
  return output;
}

std::uint64_t Layer::register_forward_pre_hook(PreHook hook) {
  return change_hooks(state_, [&](Hooks& hooks) {
    hooks.before.emplace(++hooks.last_id, required(std::move(hook)));
  });
}

std::uint64_t Layer::register_forward_hook(Hook hook) {
  return change_hooks(state_, [&](Hooks& hooks) {
    hooks.after.emplace(++hooks.last_id, required(std::move(hook)));
  });
}

void Layer::remove_hook(std::uint64_t id) {
  change_hooks(state_, [&](Hooks& hooks) {
    hooks.before.erase(id);
    hooks.after.erase(id);
  });
}

}  // namespace ironpickle
