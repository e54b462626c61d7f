// A layer's own state. layer_call.cpp calls it, layer_mode.cpp sets its mode, and layer_members.cpp
// has its parameters and children.
#include "ironpickle/core/layer.hpp"

#include "core/model/layer_state.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/error.hpp"

IRONPICKLE_TYPE(ironpickle::internal::Hooks, "ironpickle._Hooks",
                field("before", &ironpickle::internal::Hooks::before),
                field("after", &ironpickle::internal::Hooks::after),
                field("last_id", &ironpickle::internal::Hooks::last_id),
                field("before_many", &ironpickle::internal::Hooks::before_many),
                field("after_many", &ironpickle::internal::Hooks::after_many),
                field("training", &ironpickle::internal::Hooks::training));

namespace ironpickle {
namespace {

using internal::Hooks;
using internal::LayerAccess;

template <class T>
bool register_base() noexcept {
  return abi::register_type(detail::record_of<T>(), abi::Naming::declared,
                            detail::Description<T>::type_name);
}

[[maybe_unused]] const bool layers_registered =
    register_base<Layer>() && register_base<MultiLayer>();

template <class Hook>
std::uint64_t add_hook(Layer& layer, std::map<std::uint64_t, Hook> Hooks::* list, Hook hook) {
  if (!hook) throw Error("cannot register an empty hook. Pass a closure.");
  return LayerAccess::change(
      layer, [&](Hooks& hooks) { (hooks.*list).emplace(++hooks.last_id, std::move(hook)); });
}

}  // namespace

abi::LayerState::~LayerState() = default;

Layer::~Layer() = default;

bool Layer::is_training() const { return !state_ || static_cast<const Hooks&>(*state_).training; }

std::uint64_t Layer::register_forward_pre_hook(PreHook hook) {
  return add_hook(*this, &Hooks::before, std::move(hook));
}

std::uint64_t Layer::register_forward_hook(Hook hook) {
  return add_hook(*this, &Hooks::after, std::move(hook));
}

std::uint64_t Layer::register_multi_pre_hook(MultiPreHook hook) {
  return add_hook(*this, &Hooks::before_many, std::move(hook));
}

std::uint64_t Layer::register_multi_hook(MultiHook hook) {
  return add_hook(*this, &Hooks::after_many, std::move(hook));
}

void Layer::remove_hook(std::uint64_t id) {
  LayerAccess::change(*this, [&](Hooks& hooks) {
    hooks.before.erase(id);
    hooks.after.erase(id);
    hooks.before_many.erase(id);
    hooks.after_many.erase(id);
  });
}

}  // namespace ironpickle
