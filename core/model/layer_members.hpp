// What training needs to know of a layer's members, beyond what Layer's own functions give.
#pragma once

#include "core/value/member_graph.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

struct Descendant {
  Layer* layer;
  /// Empty for the root.
  std::string path{};
  /// What the pointer that holds it points to, by its C++ type. Null if no pointer does.
  const abi::TypeRecord* held_as = nullptr;
};

/// The layer itself, and then each descendant, once for each member that holds it.
std::vector<Descendant> descendants_of(Layer& root);

struct LayerArrays {
  /// The state dict in the order of declaration, with the vectors, arrays and numbers among it.
  NamedTensors named;
  std::vector<Descendant> layers;
};
LayerArrays arrays_of(Layer& root);

}  // namespace ironpickle::internal
