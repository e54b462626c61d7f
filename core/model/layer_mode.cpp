#include "core/model/layer_mode.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/graph/graph_writer.hpp"
#include "core/model/layer_state.hpp"
#include "core/value/guest.hpp"
#include "core/value/guest_layers.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/layout/direct_bases.hpp"
#include "reflect/registry.hpp"

namespace ironpickle {
namespace internal {
namespace {

/// While this thread writes a cereal value to search it: the layers that it has met, with their
/// types.
thread_local std::vector<std::pair<const std::type_info*, const Layer*>>* layers_in_cereal =
    nullptr;

Layer* as_layer(const Object& object) {
  if (object.type == nullptr) return nullptr;
  return static_cast<Layer*>(
      upcast(*object.type->record, object.owner.get(), detail::record_of<Layer>()));
}

/// Whether the type is a layer, or has one by value or by unique_ptr.
bool embeds_layer(const abi::TypeRecord& record, std::unordered_set<const abi::TypeRecord*>& seen) {
  using abi::Kind;
  if (record.kind == Kind::shared || record.kind == Kind::weak || record.kind == Kind::function ||
      !seen.insert(&record).second)
    return false;
  const auto in_field = [&](const Field& field) { return embeds_layer(field.type(), seen); };
  const auto in_part = [&](abi::RecordOf part) { return embeds_layer(part(), seen); };
  return is_a(record, detail::record_of<Layer>()) ||
         (record.kind == Kind::structure &&
          std::ranges::any_of(entry_of(record).fields, in_field)) ||
         std::any_of(record.parts.begin(), record.parts.end(), in_part);
}

/// The objects that a cereal value shares. Throws if it holds a layer in any other way.
std::vector<Object> shared_by_cereal(const Object& value) {
  // A writer with no observer refuses an object that Python has extended.
  struct Unconcerned final : ObjectObserver {
    void written(std::uint64_t /*id*/, const Object& /*object*/) override {}
  } observer;
  std::vector<Object> shared;
  GraphWriter writer;
  writer.observer = &observer;
  writer.externals = &shared;
  writer.only_members = true;
  std::vector<std::pair<const abi::TypeRecord*, const void*>> held;
  writer.held = &held;
  std::vector<std::pair<const std::type_info*, const Layer*>> layers;
  const auto restore = [outer = std::exchange(layers_in_cereal, &layers)](void* /*layers*/) {
    layers_in_cereal = outer;
  };
  const std::unique_ptr<void, decltype(restore)> at_the_end(&layers, restore);
  writer.write_root(*value.type->record, value.owner.get());

  const auto refuse = [&](const std::string& inner) {
    throw Error("the mode cannot reach a " + inner + " inside a " + value.type->label() +
                ", whose cereal functions hide it. Hold the layer in a shared_ptr, or declare the "
                "fields with IRONPICKLE_TYPE.");
  };
  for (const auto& [type, layer] : layers) {
    if (layer != as_layer(value)) refuse(demangle(*type));
  }
  std::unordered_set<const abi::TypeRecord*> seen;
  for (const auto& [record, address] : held) {
    void* base = value.owner.get();
    const bool is_own = move_to_public_base(*value.type->record->cpp_type, base, *record->cpp_type);
    if (!(is_own && base == address) && embeds_layer(*record, seen)) refuse(describe(*record));
  }
  return shared;
}

/// A class may have had a flag of its own before Layer had a mode. The two must not disagree.
void set_training_field(const Object& layer, bool training) {
  for (const Field& field : layer.type->fields) {
    if (std::string_view(field.name()) == "training" && field.type().kind == abi::Kind::boolean &&
        !field.record->is_const)
      *static_cast<bool*>(field.locate(layer.owner.get())) = training;
  }
}

}  // namespace

ModeChange::ModeChange(Layer& root) {
  const TypeEntry* type = find_dynamic(typeid(root)).type;
  if (type == nullptr) {
    throw Error("the layer type " + demangle(typeid(root)) +
                " is not declared, so its children cannot be found. Declare it with "
                "IRONPICKLE_TYPE.");
  }
  graph_.lists_cereal_values = true;
  if (guest() != nullptr)
    graph_.add_guest_members = std::bind_front(&GuestLayers::add_mode_members, &guest()->layers());

  std::unordered_set<const MemberGraph::Node*> seen;
  const auto reach = [&](MemberGraph::Node& node) {
    if (!node.tensor && seen.insert(&node).second) nodes_.push_back(&node);
  };
  reach(graph_.add(*type->record, dynamic_cast<void*>(&root)));
  for (std::size_t next = 0; next != nodes_.size();) {
    MemberGraph::Node& node = *nodes_[next++];
    for (const MemberGraph::Edge& edge : graph_.members_of(node)) {
      if (edge.target->object.owner.get() != nullptr && edge.target->object.type == nullptr) {
        throw Error("the field " + edge.name + " of a " + node.object.type->label() +
                    " points to a type that is not declared, so the mode cannot reach it. Declare "
                    "it with IRONPICKLE_TYPE.");
      }
      reach(*edge.target);
    }
    if (node.object.type == nullptr || node.object.type->record->kind != abi::Kind::cereal)
      continue;
    for (const Object& shared : shared_by_cereal(node.object)) reach(graph_.add(shared));
  }
  for (const abi::TypeRecord* copied : graph_.copied_classes) {
    if (!is_a(*copied, detail::record_of<Layer>())) continue;
    throw Error("the mode cannot reach a " + describe(*copied) +
                ", of which a property or an adapter gives only a copy. Return a reference, or "
                "hold the layer in a shared_ptr.");
  }
}

void ModeChange::apply(bool training) const {
  for (const MemberGraph::Node* node : nodes_) {
    if (Layer* layer = as_layer(node->object)) {
      set_own_mode(*layer, training);
      set_training_field(node->object, training);
      if (guest() != nullptr) guest()->layers().set_mode(*node, training);
    }
  }
  // The modules come last, since the `train` of one may keep a layer of its own in another mode.
  for (const MemberGraph::Node* node : nodes_) {
    if (node->guest_value) guest()->layers().set_mode(*node, training);
  }
}

void set_own_mode(Layer& layer, bool training) {
  if (layer.is_training() != training)
    LayerAccess::change(layer, [&](Hooks& hooks) { hooks.training = training; });
}

}  // namespace internal

void abi::note_layer_in_cereal(const Layer& layer) {
  if (auto* layers = internal::layers_in_cereal) layers->emplace_back(&typeid(layer), &layer);
}

void Layer::train(bool training) { internal::ModeChange(*this).apply(training); }

void Layer::eval() { train(false); }

}  // namespace ironpickle
