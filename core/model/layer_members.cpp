// A layer's parameters and children, found by reflection.
#include <set>
#include <unordered_set>

#include "core/archive/tensor_names.hpp"
#include "core/model/state_dict.hpp"
#include "core/system/stack.hpp"
#include "core/value/guest.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/byte_string.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle {
namespace {

using abi::Kind;
using internal::MemberVisitor;
using internal::Object;
using Parameters = std::vector<std::pair<std::string, Tensor>>;

bool is_layer(const abi::TypeRecord& record) {
  return internal::is_a(record, detail::record_of<Layer>());
}

/// An object that somebody else owns.
Object lent(void* address, const internal::TypeEntry* type) {
  return {std::shared_ptr<void>(std::shared_ptr<void>(), address), type};
}

Object object_of(const Layer& layer) {
  const internal::DynamicType found = internal::find_dynamic(typeid(layer));
  if (found.type == nullptr) {
    throw Error("the layer type " + internal::demangle(typeid(layer)) +
                " is not declared. Declare it with IRONPICKLE_TYPE.");
  }
  return lent(const_cast<void*>(dynamic_cast<const void*>(&layer)), found.type);
}

/// Reports the tensors and the layers in one layer, without entering those layers.
class MemberFinder {
 public:
  explicit MemberFinder(const MemberVisitor& visitor) : visitor_(&visitor) {}

  void search(const Object& layer) {
    if (layer.type->record->kind != Kind::structure) {
      throw Error("the layer type " + layer.type->label() +
                  " has cereal functions, which hide its fields. "
                  "Declare them with IRONPICKLE_TYPE.");
    }
    search_parts("", *layer.type->record, layer.owner.get());
    if (internal::Guest* guest = internal::guest())
      guest->visit_members(layer.owner.get(), *visitor_);
  }

 private:
  void search_parts(const std::string& name, const abi::TypeRecord& record, void* value) {
    internal::for_each_part(record, value, [&](const internal::Part& part) {
      const bool hooks =
          part.field != nullptr && part.field->owner->record->has(abi::flag::builtin);
      if (!hooks && internal::may_hold_tensors(*part.record))
        search_value(internal::join_names(name, part.name()), *part.record, part.value);
    });
  }

  void search_value(const std::string& name, const abi::TypeRecord& record, void* value) {
    internal::with_enough_stack([&] {
      if (record.kind == Kind::tensor) {
        if (const Tensor& tensor = *static_cast<Tensor*>(value)) (*visitor_)(name, tensor);
      } else if (record.pointer != nullptr) {
        follow(name, record, value);
      } else if (is_layer(record)) {
        (*visitor_)(name, lent(value, &internal::entry_of(record)));
      } else {
        search_parts(name, record, value);
      }
    });
  }

  void follow(const std::string& name, const abi::TypeRecord& record, void* pointer) {
    const Object object = internal::pointee_of(record, pointer);
    if (object.owner.get() == nullptr) return;
    if (object.type == nullptr) {
      throw Error("the field " + name +
                  " points to a type that is not declared. Declare it with IRONPICKLE_TYPE.");
    }
    if (is_layer(*object.type->record)) return (*visitor_)(name, object);
    if (!open_.insert(object.owner.get()).second) return;
    search_value(name, *object.type->record, object.owner.get());
    open_.erase(object.owner.get());
  }

  const MemberVisitor* visitor_;
  std::unordered_set<void*> open_;
};

/// With `every_name`, a shared layer is entered under each of its names, though never from inside
/// itself.
void collect(const Object& layer, const std::string& prefix, bool every_name,
             std::unordered_set<void*>& entered, Parameters& found) {
  if (!entered.insert(layer.owner.get()).second) return;
  const MemberVisitor visitor = [&](const std::string& name,
                                    const std::variant<Tensor, Object>& member) {
    if (const auto* tensor = std::get_if<Tensor>(&member)) {
      found.emplace_back(internal::join_names(prefix, name), *tensor);
    } else {
      collect(std::get<Object>(member), internal::join_names(prefix, name), every_name, entered,
              found);
    }
  };
  MemberFinder(visitor).search(layer);
  if (every_name) entered.erase(layer.owner.get());
}

Parameters collect(const Layer& layer, bool every_name) {
  Parameters found;
  std::unordered_set<void*> entered;
  collect(object_of(layer), "", every_name, entered, found);
  return found;
}

}  // namespace

Parameters Layer::named_parameters() const {
  Parameters found = collect(*this, false);
  std::set<internal::ViewKey> seen;
  std::erase_if(found,
                [&](const auto& one) { return !seen.insert(internal::key_of(one.second)).second; });
  return found;
}

std::vector<std::pair<std::string, std::shared_ptr<Layer>>> Layer::named_children() const {
  std::vector<std::pair<std::string, std::shared_ptr<Layer>>> children;
  std::unordered_set<void*> seen;
  const MemberVisitor visitor = [&](const std::string& name,
                                    const std::variant<Tensor, Object>& member) {
    const auto* child = std::get_if<Object>(&member);
    if (child == nullptr || !seen.insert(child->owner.get()).second) return;
    void* as_layer =
        internal::upcast(*child->type->record, child->owner.get(), detail::record_of<Layer>());
    children.emplace_back(name,
                          std::shared_ptr<Layer>(child->owner, static_cast<Layer*>(as_layer)));
  };
  MemberFinder(visitor).search(object_of(*this));
  return children;
}

StateDict Layer::state_dict() const {
  StateDict state;
  for (auto& [name, tensor] : collect(*this, true)) {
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
