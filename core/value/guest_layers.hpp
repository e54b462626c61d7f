// What layers need from the guest, beyond a call with a fixed signature: see guest.hpp.
#pragma once

#include <optional>

#include "core/value/member_graph.hpp"
#include "ironpickle/core/layer.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {

/// A layer was given, or has returned, values that do not fit. Python raises it as a TypeError.
class CallError : public Error {
 public:
  using Error::Error;
};

/// The inputs or the outputs of a layer's call.
struct LayerValues {
  Tensors tensors;
  /// If the guest returned them as a tuple, its class. So a tuple of one, or a named tuple, is
  /// still that when it gets back to the guest.
  std::shared_ptr<void> tuple_class{};

  bool is_one() const { return tensors.size() == 1 && !tuple_class; }
};

/// What the guest's class of an extended layer does about `backward`.
struct GuestBackward {
  /// It has one, in place of the C++ class's.
  bool is_own = false;
  /// It has replaced the `forward` for which the one that it inherits was written.
  bool is_outdated = false;
};

/// Calls may come from any thread.
class GuestLayers {
 public:
  virtual ~GuestLayers() = default;

  /// Calls the `forward` of an extended layer. Nothing if only its C++ `forward` can reach that.
  virtual std::optional<LayerValues> forward(Layer& layer, const Tensors& inputs,
                                             const Keywords& keywords) = 0;
  virtual GuestBackward find_backward(Layer& layer) = 0;
  /// Calls the guest's own.
  virtual Tensors backward(Layer& layer, const Tensors& inputs, const Tensors& gradients,
                           const Keywords& keywords) = 0;
  /// Calls a guest's callable as a hook: after `forward` if there are outputs, and else before.
  virtual std::optional<LayerValues> hook(const abi::Callable& callable, Layer& layer,
                                          const LayerValues& inputs,
                                          const LayerValues* outputs) = 0;
  /// Converts a keyword that the guest gave.
  virtual Value read(const abi::Keyword& keyword, const abi::TypeRecord& wanted) = 0;

  /// Adds the members through which the guest's value leads to layers and to frameworks' modules.
  virtual void add_mode_members(MemberGraph& graph, MemberGraph::Node& node) = 0;
  /// Sets what stands for the mode in a layer's Python half, or in a guest's value.
  virtual void set_mode(const MemberGraph::Node& node, bool training) = 0;
};

}  // namespace ironpickle::internal
