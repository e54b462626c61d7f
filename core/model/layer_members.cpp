// A layer's parameters and children: three views of one MemberGraph.
#include <set>
#include <unordered_set>

#include "core/model/state_dict.hpp"
#include "core/tensor/tensor_view.hpp"
#include "core/value/guest.hpp"
#include "core/value/member_graph.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/byte_string.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle {
namespace {

using internal::MemberGraph;
using internal::Object;

bool is_layer(const Object& object) {
  return object.type != nullptr && internal::is_a(*object.type->record, detail::record_of<Layer>());
}

void require_fields(const Object& layer) {
  if (layer.type->record->kind == abi::Kind::structure) return;
  throw Error("the layer type " + layer.type->label() +
              " has cereal functions, which hide its fields. Declare them with IRONPICKLE_TYPE.");
}

struct LayerGraph {
  explicit LayerGraph(const Layer& layer) {
    const internal::TypeEntry* type = internal::find_dynamic(typeid(layer)).type;
    if (type == nullptr) {
      throw Error("the layer type " + internal::demangle(typeid(layer)) +
                  " is not declared. Declare it with IRONPICKLE_TYPE.");
    }
    root = &graph.add(*type->record, const_cast<void*>(dynamic_cast<const void*>(&layer)));
    require_fields(root->object);
    if (internal::Guest* guest = internal::guest())
      graph.add_guest_members = std::bind_front(&internal::Guest::add_members, guest);
  }

  /// Gives the visitor each node once, by its first path. It says whether to enter the node.
  template <class Visitor>
  void for_each_node(Visitor visitor) {
    std::unordered_set<const MemberGraph::Node*> seen;
    graph.walk(*root, [&](const std::string& path, const MemberGraph::Edge& edge) {
      const Object& object = edge.target->object;
      if (object.owner.get() != nullptr && object.type == nullptr) {
        throw Error("the field " + path +
                    " points to a type that is not declared. Declare it with IRONPICKLE_TYPE.");
      }
      return seen.insert(edge.target).second && visitor(path, *edge.target);
    });
  }

  /// Throws if a type hides its fields, since some tensors could then be missed.
  template <class Visitor>
  void for_each_tensor(Visitor visitor) {
    for_each_node([&](const std::string& path, const MemberGraph::Node& node) {
      if (is_layer(node.object)) require_fields(node.object);
      if (node.tensor) visitor(path, node.tensor);
      return true;
    });
  }

  MemberGraph graph;
  MemberGraph::Node* root;
};

}  // namespace

internal::NamedTensors Layer::named_parameters() const {
  internal::NamedTensors found;
  std::set<internal::ViewKey> views;
  LayerGraph(*this).for_each_tensor([&](const std::string& path, const Tensor& tensor) {
    if (views.insert(internal::key_of(tensor)).second) found.emplace_back(path, tensor);
  });
  return found;
}

std::vector<std::pair<std::string, std::shared_ptr<Layer>>> Layer::named_children() const {
  std::vector<std::pair<std::string, std::shared_ptr<Layer>>> children;
  LayerGraph(*this).for_each_node([&](const std::string& path, const MemberGraph::Node& node) {
    const Object& child = node.object;
    if (!is_layer(child)) return true;
    void* as_layer =
        internal::upcast(*child.type->record, child.owner.get(), detail::record_of<Layer>());
    children.emplace_back(path, std::shared_ptr<Layer>(child.owner, static_cast<Layer*>(as_layer)));
    return false;
  });
  return children;
}

StateDict Layer::state_dict() const {
  constexpr std::size_t most_repeated_bytes = std::size_t{64} << 20U;
  LayerGraph members(*this);
  members.for_each_tensor([](auto&&...) {});  // For its refusals.
  auto named = members.graph.every_name(*members.root, most_repeated_bytes);
  if (!named) {
    throw Error(
        "this layer shares its children along so many paths that their names would take over 64 "
        "MiB. Use named_parameters, which gives each parameter one name.");
  }
  StateDict state;
  for (auto& [name, tensor] : *named) {
    if (!state.emplace(name, std::move(tensor)).second) {
      throw Error("two parameters are named " + internal::quote(name) +
                  ". Rename a field or a key.");
    }
  }
  return state;
}

void Layer::load_state_dict(
    const StateDict& state) {  // NOLINT(readability-make-member-function-const)
  internal::assign_parameters(state_dict(), state);
}

}  // namespace ironpickle
