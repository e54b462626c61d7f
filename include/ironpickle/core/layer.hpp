// The base class of a model's parts. Its size and its vtable are plugin ABI.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ironpickle/core/function.hpp"
#include "ironpickle/core/tensor.hpp"
#include "ironpickle/reflect/declare.hpp"

namespace ironpickle {

namespace abi {

/// A layer's hooks. Only the library knows their layout, so that it can change.
class IRONPICKLE_API LayerState {
 public:
  LayerState() = default;
  LayerState(const LayerState&) = default;
  LayerState& operator=(const LayerState&) = delete;
  virtual ~LayerState();
};

}  // namespace abi

using StateDict = std::map<std::string, Tensor>;

/// A function from a tensor to a tensor, with parameters and children.
///
/// These are found by reflection: every Tensor, and every layer that is not held weakly, in a
/// declared field at any depth. Threads may call one layer at once if its `forward` allows that,
/// but not while its hooks or fields change.
class IRONPICKLE_API Layer {
 public:
  /// Gets the input, and returns the one to use. An undefined tensor leaves it as it is.
  using PreHook = Function<Tensor(Layer&, const Tensor&)>;
  /// Gets the input and the output, and returns the output to use, or an undefined tensor.
  using Hook = Function<Tensor(Layer&, const Tensor&, const Tensor&)>;

  Layer() = default;
  Layer(const Layer&) = default;
  Layer(Layer&&) = default;
  Layer& operator=(const Layer&) = default;
  Layer& operator=(Layer&&) = default;
  virtual ~Layer();

  virtual Tensor forward(const Tensor& x) = 0;

  /// Runs the hooks around `forward`, in the order of their registration.
  Tensor operator()(const Tensor& x);

  /// Each tensor here and in the descendants, once, under its first name: "blocks.0.weight".
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  /// Each direct child, once. For a child that is held by value or by unique_ptr, the pointer does
  /// not own it, and is valid only while the layer holds it.
  std::vector<std::pair<std::string, std::shared_ptr<Layer>>> named_children() const;

  /// The parameters under all of their names. They share memory with the layer.
  StateDict state_dict() const;
  /// Copies values into the parameters. Missing, unexpected and mismatched names are reported
  /// together, in a SchemaError, before anything changes.
  void load_state_dict(const StateDict& state);

  /// Hooks are saved with the layer. Both functions return a number for `remove_hook`.
  std::uint64_t register_forward_pre_hook(PreHook hook);
  std::uint64_t register_forward_hook(Hook hook);
  /// Does nothing if the hook has already been removed.
  void remove_hook(std::uint64_t id);

 private:
  IRONPICKLE_FRIEND;

  std::shared_ptr<const abi::LayerState> state_;
};

}  // namespace ironpickle

/// Written out, because the library registers Layer once for the whole process.
template <>
struct IRONPICKLE_LOCAL
IronpickleDescription<ironpickle::Layer> : ironpickle::detail::IronpickleWords {
  static constexpr const char* type_name = "ironpickle.Layer";
  static constexpr auto items() {
    return std::make_tuple(field("__hooks__", &ironpickle::Layer::state_));
  }
};
