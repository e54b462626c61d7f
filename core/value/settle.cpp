#include "core/value/settle.hpp"

#include <algorithm>

#include "core/system/stack.hpp"
#include "core/value/form.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

bool may_hold_a_class(const abi::TypeRecord& record) {
  return record.kind == abi::Kind::structure || record.pointer != nullptr ||
         std::any_of(record.parts.begin(), record.parts.end(),
                     [](abi::RecordOf part) { return may_hold_a_class(part()); });
}

}  // namespace

void Settler::expect(void* object, const TypeEntry* type) {
  if (object != nullptr) objects_.emplace_back(object, type->record);
}

void Settler::run(const abi::TypeRecord* root_record, void* root) {
  for (const Pass pass : {Pass::reorder, Pass::hooks}) {
    pass_ = pass;
    waiting_.insert(objects_.begin(), objects_.end());
    if (root != nullptr) visit(*root_record, root);
    for (const Key& object : objects_) visit_object(object.first);
  }
}

void Settler::visit_object(void* object) {
  const auto waiting = waiting_.extract(object);
  if (!waiting) return;
  const bool was_in_copy = std::exchange(in_copy_, false);
  visit(*waiting.mapped(), object);
  in_copy_ = was_in_copy;
}

void Settler::visit(const abi::TypeRecord& record, void* value) {
  if (record.kind == abi::Kind::weak || !may_hold_a_class(record)) return;
  with_enough_stack([&] {
    if (record.kind == abi::Kind::adapted) {
      const bool is_copy = in_copy_ || !record.conversion->in_place;
      if (is_copy && (waiting_.empty() || record.has(abi::flag::pointer_free))) return;
      const LiveForm form(record, value);
      const bool was_in_copy = std::exchange(in_copy_, is_copy);
      visit(*form.record, form.value.get());
      in_copy_ = was_in_copy;
    } else if (record.pointer == nullptr) {
      for_each_part(record, value, [&](const Part& part) { visit(*part.record, part.value); });
    } else if (const Object object = pointee_of(record, value); record.kind != abi::Kind::unique) {
      visit_object(object.owner.get());
    } else if (object.type != nullptr) {
      visit(*object.type->record, object.owner.get());
    }
  });
  if (in_copy_) return;
  // In both passes: hooks may search a set, and may also change what its keys are ordered by.
  if (record.reorder != nullptr && !record.reorder(value)) {
    throw LoadError(
        "two keys of a set or a map are equal now that the objects they point to have loaded. "
        "Order the container by fields that are saved.");
  }
  if (pass_ == Pass::hooks && record.kind == abi::Kind::structure) {
    for (const Ancestor& ancestor : entry_of(record).ancestors) {
      if (auto* hook = ancestor.record->declaration->after_load) hook(ancestor.locate(value));
    }
  }
}

}  // namespace ironpickle::internal
