// Puts a layer and its descendants in training or evaluation mode.
//
// The descendants are found by the walk that finds parameters, with two differences. A cereal type
// is searched by writing it, which shows the objects that it shares. And the walk stops at a
// framework's module, whose own `train` deals with its parts, apart from the layers among them.
#pragma once

#include "core/value/member_graph.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

class ModeChange {
 public:
  /// Finds the descendants, and changes nothing. Throws Error if some layer cannot be reached.
  explicit ModeChange(Layer& root);

  /// The root, and all that it leads to.
  const std::vector<MemberGraph::Node*>& nodes() const { return nodes_; }
  void apply(bool training) const;

 private:
  MemberGraph graph_;
  std::vector<MemberGraph::Node*> nodes_;
};

/// Of this layer alone.
void set_own_mode(Layer& layer, bool training);

}  // namespace ironpickle::internal
