// The base classes of a model's parts. Their sizes and their vtables are plugin ABI.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ironpickle/core/function.hpp"
#include "ironpickle/core/kinds.hpp"
#include "ironpickle/core/tensor.hpp"
#include "ironpickle/reflect/declare.hpp"
#include "ironpickle/reflect/keywords.hpp"

namespace ironpickle {

namespace abi {

/// A layer's hooks and mode. Only the library knows their layout, so that it can change.
class IRONPICKLE_API LayerState {
 public:
  LayerState() = default;
  LayerState(const LayerState&) = default;
  LayerState& operator=(const LayerState&) = delete;
  virtual ~LayerState();
};

/// What `Layer::gradient_of` calls.
IRONPICKLE_API void* gradient_of(const TypeRecord& type, const void* member);

}  // namespace abi

namespace internal {
struct LayerAccess;
struct MultiLayerAccess;
}  // namespace internal

/// The inputs or the outputs of a call.
using Tensors = std::vector<Tensor>;
/// Tensors by name, such as "blocks.0.weight".
using StateDict = std::map<std::string, Tensor>;

/// A function of tensors, with parameters and children. One that takes or returns several tensors
/// derives from MultiLayer, or is written in Python.
///
/// Its parameters are the Tensors in its declared fields, at any depth, and its children are the
/// layers there that are not held weakly. Threads may call one layer at once if its `forward`
/// allows that, but not while its hooks, mode or fields change.
class IRONPICKLE_API Layer {
 public:
  /// Gets the input, and returns the one to use. An undefined tensor leaves it as it is.
  using PreHook = Function<Tensor(Layer&, const Tensor&)>;
  /// Gets the input and the output, and returns the output to use, or an undefined tensor.
  using Hook = Function<Tensor(Layer&, const Tensor&, const Tensor&)>;
  /// A PreHook for any number of inputs. An empty result leaves them as they are.
  using MultiPreHook = Function<Tensors(Layer&, const Tensors&)>;
  /// A Hook for any number of inputs and outputs. An empty result leaves the outputs as they are.
  using MultiHook = Function<Tensors(Layer&, const Tensors&, const Tensors&)>;

  Layer() = default;
  Layer(const Layer&) = default;
  Layer(Layer&&) = default;
  Layer& operator=(const Layer&) = default;
  Layer& operator=(Layer&&) = default;
  virtual ~Layer();

  /// Computes the output. Call the layer itself to run its hooks too.
  virtual Tensor forward(const Tensor& x) = 0;

  /// Runs the hooks around `forward`, in the order of their registration. Throws unless the result
  /// is one tensor.
  Tensor operator()(const Tensor& x);
  /// The same with any inputs, keywords and outputs: `layer.call_many({a, b}, {{"scale", 2}})`.
  /// Throws if the layer does not take them. The hooks do not see the keywords.
  Tensors call_many(Tensors inputs, const Keywords& keywords = {});

  /// Gets an input and the gradient of its output, and returns the gradient of the input.
  ///
  /// To be trainable, a class has a public function like this of its own, with no `override`: it is
  /// found by its name. This one calls that of the object's own class, in C++ or in Python, and
  /// throws if there is none.
  Tensor backward(const Tensor& x, const Tensor& gradient);
  /// The same for any inputs, outputs and keywords. It returns a gradient for each input.
  Tensors backward_many(const Tensors& inputs, const Tensors& gradients,
                        const Keywords& keywords = {});
  /// Where a `backward` adds the gradient of a parameter: `gradient_of(weight) += ...`.
  ///
  /// The result has the member's type and shape, is zeros at the start of a backward pass, and
  /// lasts until its end. Throws on any other thread than the one that runs the pass.
  template <class T>
  IRONPICKLE_LOCAL static T& gradient_of(const T& member) {
    return *static_cast<T*>(
        abi::gradient_of(detail::record_of<detail::Stored<T>>(), std::addressof(member)));
  }

  /// Sets the mode here and in the descendants. If one is out of reach, throws and changes nothing.
  /// A new layer is training, and the mode is saved with it.
  void train(bool training = true);
  /// The same as `train(false)`.
  void eval();
  /// Whether it is in training mode.
  bool is_training() const;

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

  /// Adds a hook that runs before `forward`, and returns a number for `remove_hook`. Hooks are
  /// saved with the layer.
  std::uint64_t register_forward_pre_hook(PreHook hook);
  /// The same for a hook that runs after `forward`.
  std::uint64_t register_forward_hook(Hook hook);
  /// `register_forward_pre_hook` for any number of inputs.
  std::uint64_t register_multi_pre_hook(MultiPreHook hook);
  /// `register_forward_hook` for any number of inputs and outputs.
  std::uint64_t register_multi_hook(MultiHook hook);
  /// Removes a hook. Does nothing if it has already been removed.
  void remove_hook(std::uint64_t id);

 private:
  IRONPICKLE_FRIEND;
  friend internal::LayerAccess;

  std::shared_ptr<const abi::LayerState> state_;
};

/// A C++ layer with several inputs, several outputs or keywords. Layer's vtable cannot grow, so
/// these functions have a class of their own.
///
/// Override `takes` and `forward_many`. Callers use `Layer::call_many`, which also reaches the
/// `forward` of a Python subclass.
class IRONPICKLE_API MultiLayer : public Layer {
 public:
  /// A call that does not fit this is refused before `forward_many` runs.
  struct Takes {
    /// The number of inputs that every call must give.
    std::size_t inputs = 1;
    /// How many more it may give. SIZE_MAX is any number.
    std::size_t optional_inputs = 0;
    /// The names that it may give.
    std::vector<std::string> keywords{};
    /// Whether it may give any other too, as for a layer that passes them on to its children.
    bool other_keywords = false;
  };

  /// `forward_many` with one input. Throws unless that gives one output.
  Tensor forward(const Tensor& x) override;

 protected:
  /// The inputs and keywords that a call may give.
  virtual Takes takes() const = 0;
  /// Computes the outputs. Python gets one output as an array, and any other number as a tuple.
  virtual Tensors forward_many(const Tensors& inputs, const Keywords& keywords) = 0;

 private:
  friend internal::MultiLayerAccess;
};

namespace abi {

/// Says that a cereal function is saving this layer by value, of which the bytes show no sign.
IRONPICKLE_API void note_layer_in_cereal(const Layer& layer);

}  // namespace abi

}  // namespace ironpickle

/// Written out, because the library registers Layer once for the whole process.
template <>
struct IRONPICKLE_LOCAL
IronpickleDescription<ironpickle::Layer> : ironpickle::detail::IronpickleWords {
  static constexpr const char* type_name = "ironpickle.Layer";
  static constexpr auto items() {
    return ironpickle::detail::list_items(field("__hooks__", &ironpickle::Layer::state_));
  }
};

template <>
struct IRONPICKLE_LOCAL
IronpickleDescription<ironpickle::MultiLayer> : ironpickle::detail::IronpickleWords {
  static constexpr const char* type_name = "ironpickle._MultiLayer";
  static constexpr auto items() {
    return ironpickle::detail::list_items(base<ironpickle::Layer>());
  }
};
