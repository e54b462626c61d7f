// A layer's parameters and children, which are views of one MemberGraph.
#include "core/model/layer_members.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/graph/compose.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/model/state_dict.hpp"
#include "core/tensor/tensor_view.hpp"
#include "core/value/guest.hpp"
#include "core/value/member_graph.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/messages/connection.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {
namespace {

using internal::MemberGraph;
using internal::Object;

bool is_layer(const Object& object) {
  return object.type != nullptr && internal::is_a(*object.type->record, detail::record_of<Layer>());
}

Layer* layer_in(const Object& object) {
  return static_cast<Layer*>(
      internal::upcast(*object.type->record, object.owner.get(), detail::record_of<Layer>()));
}

bool is_cereal(const Object& object) {
  return object.type != nullptr && object.type->record->kind == abi::Kind::cereal;
}

constexpr std::string_view cereal_remedy =
    "Keep the weights in Tensor fields that IRONPICKLE_TYPE declares, or save the whole layer with "
    "save.";

void require_fields(const Object& layer) {
  if (layer.type->record->kind == abi::Kind::structure) return;
  throw Error("the layer type " + layer.type->label() +
              " has cereal functions, which hide its fields. Declare them with IRONPICKLE_TYPE.");
}

/// A node's tensor, in a state that outlives the graph.
Tensor as_parameter(const MemberGraph::Node& node) {
  const bool is_lent = node.lender.record != nullptr && internal::is_borrowed(node.tensor);
  if (!node.is_copy && !is_lent) return node.tensor;
  const Tensor tensor = node.is_copy ? internal::clone_with_layout(node.tensor) : node.tensor;
  internal::Storage storage = *tensor.view().storage;
  if (node.is_copy) {
    storage.writable = false;
    storage.is_copy = true;
  } else {
    storage.lender = std::make_shared<internal::Lender>(node.lender);
  }
  return internal::on_storage(tensor, std::move(storage));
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

  /// Throws if a type hides tensors, which would be missed. Returns the paths of the values that
  /// have cereal functions.
  template <class Visitor>
  std::vector<std::string> for_each_tensor(Visitor visitor) {
    graph.lists_cereal_values = true;
    std::set<internal::ViewKey> named;
    std::vector<std::string> paths;
    std::vector<const Object*> opaque;
    for_each_node([&](const std::string& path, MemberGraph::Node& node) {
      if (is_layer(node.object)) require_fields(node.object);
      if (is_cereal(node.object)) {
        paths.push_back(path);
        opaque.push_back(&node.object);
      }
      if (node.tensor) {
        named.insert(internal::key_of(node.tensor));
        if (!writable_copies.contains(&node)) node.tensor = as_parameter(node);
        visitor(path, node.tensor);
      }
      return true;
    });
    for (std::size_t i = 0; i != opaque.size(); ++i) {
      if (hides_tensor(*opaque[i], named)) {
        throw Error("the field " + internal::quote(paths[i]) + " holds a tensor inside a " +
                    opaque[i]->type->label() + ", whose cereal functions hide its name. " +
                    std::string(cereal_remedy));
      }
    }
    return paths;
  }

  /// Whether the value leads to a tensor that is not `named`. Only writing it can tell.
  bool hides_tensor(const Object& value, const std::set<internal::ViewKey>& named) {
    std::vector<MemberGraph::Node*> pending{&graph.add(value)};
    const auto is_hidden = [&](const Tensor& one) {
      return one && !named.contains(internal::key_of(one));
    };
    while (!pending.empty()) {
      MemberGraph::Node& node = *pending.back();
      pending.pop_back();
      if (!searched.insert(&node).second) continue;
      if (is_hidden(node.tensor)) return true;
      for (const MemberGraph::Edge& edge : graph.members_of(node)) pending.push_back(edge.target);
      if (!is_cereal(node.object)) continue;
      std::vector<Object> shared;
      internal::GraphWriter writer;
      writer.externals = &shared;
      writer.only_members = true;
      writer.write_root(*node.object.type->record, node.object.owner.get());
      if (std::ranges::any_of(writer.tensors.tensors(), is_hidden)) return true;
      for (const Object& one : shared) pending.push_back(&graph.add(one));
    }
    return false;
  }

  std::vector<internal::Descendant> descendants() {
    std::vector<internal::Descendant> found{{layer_in(root->object)}};
    std::unordered_set<const MemberGraph::Node*> seen;
    graph.walk(*root, [&](const std::string& path, const MemberGraph::Edge& edge) {
      if (const Object& object = edge.target->object; is_layer(object))
        found.push_back({layer_in(object), path, edge.pointee});
      return seen.insert(edge.target).second;
    });
    return found;
  }

  /// After `for_each_tensor`.
  internal::NamedTensors every_name();
  StateDict state_dict();

  /// The copies that the caller will hand back to their setters.
  std::unordered_set<const MemberGraph::Node*> writable_copies;
  std::unordered_set<const MemberGraph::Node*> searched;
  MemberGraph graph;
  MemberGraph::Node* root;
};

internal::NamedTensors LayerGraph::every_name() {
  constexpr std::size_t most_repeated_bytes = std::size_t{64} << 20U;
  auto named = graph.every_name(*root, most_repeated_bytes);
  if (!named) {
    throw Error(
        "this layer shares its children along so many paths that their names would take over 64 "
        "MiB. Use named_parameters, which gives each parameter one name.");
  }
  std::unordered_set<std::string_view> names;
  for (const auto& [name, tensor] : *named) {
    if (!names.insert(name).second) {
      throw Error("two parameters are named " + internal::quote(name) +
                  ". Rename a field or a key.");
    }
  }
  return std::move(*named);
}

StateDict LayerGraph::state_dict() {
  bool has_tensors = false;
  const std::vector<std::string> opaque = for_each_tensor([&](auto&&...) { has_tensors = true; });
  if (!has_tensors && !opaque.empty()) {
    throw Error("this layer has no Tensor, so its state dict would be empty. Its field " +
                internal::quote(opaque.front()) +
                " has cereal functions, which hide any weights in it. " +
                std::string(cereal_remedy));
  }
  const internal::NamedTensors named = every_name();
  return {named.begin(), named.end()};
}

/// Gives `write` the state dict. Parameters that a getter has copied then go back to their setters.
template <class Write>
void write_parameters(Layer& layer, Write write) {
  LayerGraph members(layer);
  members.for_each_node([](auto&&...) { return true; });
  const std::vector<MemberGraph::CopiedForm>& copied = members.graph.copied_forms;
  for (const MemberGraph::CopiedForm& one : copied)
    members.writable_copies.insert(one.tensors.begin(), one.tensors.end());
  for (const MemberGraph::CopiedForm& one : copied) {
    if (one.adapted->conversion->write != nullptr) continue;
    for (const MemberGraph::Node* tensor : one.tensors) members.writable_copies.erase(tensor);
  }
  write(members.state_dict());
  for (const MemberGraph::CopiedForm& one : copied)
    internal::write_form(*one.adapted, one.subject, one.form);
}

}  // namespace

std::vector<internal::Descendant> internal::descendants_of(Layer& root) {
  return LayerGraph(root).descendants();
}

internal::LayerArrays internal::arrays_of(Layer& root) {
  LayerGraph members(root);
  members.graph.lists_plain_arrays = true;
  members.for_each_tensor([](auto&&...) {});
  std::vector<Descendant> layers = members.descendants();
  return {members.every_name(), std::move(layers)};
}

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
    children.emplace_back(path, std::shared_ptr<Layer>(child.owner, layer_in(child)));
    return false;
  });
  return children;
}

StateDict Layer::state_dict() const { return LayerGraph(*this).state_dict(); }

void Layer::load_state_dict(const StateDict& state) {
  write_parameters(*this, [&](const StateDict& own) { internal::assign_parameters(own, state); });
}

Bytes Encoder::dumps_parameters(const Layer& model, const std::vector<std::string>& only) {
  return dumps_parameters(model.state_dict(), only);
}

void Decoder::load_parameters(Layer& model, std::span<const std::byte> message) {
  write_parameters(model, [&](const StateDict& own) { load_parameters(own, message); });
}

}  // namespace ironpickle
