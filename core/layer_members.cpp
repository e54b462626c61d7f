// A layer's parameters and children, found by reflection.
#include <set>
#include <unordered_set>

#include "core/guest.hpp"
#include "core/stack.hpp"
#include "core/tensor_view.hpp"
#include "core/walk.hpp"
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

std::string join(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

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
      if (!hooks && may_hold_members(*part.record))
        search_value(join(name, part.name()), *part.record, part.value);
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

  static bool may_hold_members(const abi::TypeRecord& record) {
    if (record.kind == Kind::weak || record.kind == Kind::function) return false;
    return record.kind == Kind::tensor || record.kind == Kind::structure ||
           record.kind == Kind::cereal || record.pointer != nullptr ||
           std::any_of(record.parts.begin(), record.parts.end(),
                       [](abi::RecordOf part) { return may_hold_members(part()); });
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
      found.emplace_back(join(prefix, name), *tensor);
    } else {
      collect(std::get<Object>(member), join(prefix, name), every_name, entered, found);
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
  std::set<std::tuple<void*, DType, Tensor::Shape, Tensor::Shape>> seen;
  std::erase_if(found, [&](const auto& parameter) {
    const Tensor& tensor = parameter.second;
    return !seen.emplace(tensor.data(), tensor.dtype(), tensor.shape(), tensor.strides()).second;
  });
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
  StateDict own = state_dict();
  std::string problems;
  for (const auto& [name, tensor] : own) {
    const auto given = state.find(name);
    if (given == state.end()) {
      problems += "\n  missing: " + name;
    } else if (given->second.describe() != tensor.describe()) {
      problems += "\n  " + name + " is " + tensor.describe() + ", and was given as " +
                  given->second.describe();
    } else if (!tensor.view().storage->writable) {
      problems += "\n  read-only: " + name;
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) problems += "\n  unexpected: " + name;
  }
  if (!problems.empty()) {
    throw SchemaError("cannot load the state dict, and nothing was changed. Correct these names:" +
                      problems);
  }

  // A value may be one of the layer's own parameters, which an earlier copy would overwrite.
  std::unordered_set<const void*> own_memory;
  for (const auto& [name, tensor] : own) own_memory.insert(tensor.view().storage->data);
  StateDict values = state;
  for (auto& [name, value] : values) {
    if (own_memory.contains(value.view().storage->data)) value = value.clone();
  }
  for (auto& [name, tensor] : own) tensor.copy_from(values.at(name));
}

}  // namespace ironpickle
