#include "reflect/type_entry.hpp"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <string_view>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

TypeEntry::TypeEntry(const abi::TypeRecord& record) : record(&record) {
  if (record.declaration != nullptr) name = record.declaration->name;
  if (record.declaration == nullptr || record.kind == abi::Kind::enumeration) return;

  std::vector<const abi::BaseRecord*> path;
  std::vector<const abi::TypeRecord*> virtual_bases;
  add_ancestors(record, path, virtual_bases);
  for (const Ancestor& ancestor : ancestors) {
    for (const abi::FieldRecord& field : ancestor.record->declaration->fields) {
      fields.push_back({&field, &ancestor});
    }
  }
  const bool adds_state = record.declaration->fields.size != 0 ||
                          record.declaration->bases.size > 1 ||
                          (record.has(abi::flag::found) && record.declaration->unsaved.size != 0);
  for (const Ancestor& base : ancestors) {
    if (adds_state && !base.path.empty() && base.record->has(abi::flag::found) &&
        !base.record->has(abi::flag::polymorphic))
      make_entry(*base.record).may_be_sliced = true;
  }
  const auto rank = [&](const Field& field) {
    if (parameter_of(field) >= 0) return 0;
    return field.type().has(abi::flag::pointer_free) ? 1 : 2;
  };
  for (int place = 0; place != 3; ++place) {
    std::copy_if(fields.begin(), fields.end(), std::back_inserter(stored_order),
                 [&](const Field& field) { return rank(field) == place; });
  }
}

int TypeEntry::parameter_of(const Field& field) const {
  const abi::ConstructorRecord* rebuild = record->declaration->rebuild;
  for (std::size_t i = 0; rebuild != nullptr && i != rebuild->parameters.size; ++i) {
    // Of several fields with the name, the class's own is the last.
    const std::string_view wanted = rebuild->parameters[i].name;
    const auto named = std::find_if(fields.rbegin(), fields.rend(),
                                    [&](const Field& one) { return one.name() == wanted; });
    if (named->record == field.record && named->owner == field.owner) return static_cast<int>(i);
  }
  return -1;
}

void TypeEntry::add_ancestors(const abi::TypeRecord& type,
                              std::vector<const abi::BaseRecord*>& path,
                              std::vector<const abi::TypeRecord*>& virtual_bases) {
  for (const abi::BaseRecord& base : type.declaration->bases) {
    if (base.is_virtual) {
      if (std::count(virtual_bases.begin(), virtual_bases.end(), &base.type()) != 0) continue;
      virtual_bases.push_back(&base.type());
    }
    path.push_back(&base);
    add_ancestors(base.type(), path, virtual_bases);
    path.pop_back();
  }
  ancestors.push_back({&type, path});
}

void TypeEntry::describe() const {
  if (described_.load(std::memory_order_acquire)) return;
  std::string bytes = encode_schema(*record);  // Outside call_once, as it may throw.
  Schema parsed;
  try {
    parsed = Schema(bytes);
  } catch (const SchemaLimit& passed) {
    throw SaveError("cannot save a " + quote(label()) + ": " + passed.limit + ". " + passed.remedy);
  }
  std::call_once(described_once_, [&] {
    schema_bytes_ = std::move(bytes);
    schema_ = std::move(parsed);
    described_.store(true, std::memory_order_release);
  });
}

const std::string& TypeEntry::schema_bytes() const {
  describe();
  return schema_bytes_;
}

const std::string& TypeEntry::layout_bytes() const {
  std::call_once(laid_out_once_, [&] { layout_bytes_ = encode_layout(*record); });
  return layout_bytes_;
}

const SchemaNode& TypeEntry::schema() const {
  describe();
  return schema_.root();
}

std::string TypeEntry::label() const {
  const bool declared = naming == abi::Naming::declared || record->declaration != nullptr;
  return declared ? name : demangle(*record->cpp_type);
}

TypeEntry& make_entry(const abi::TypeRecord& record) {
  const std::atomic_ref slot(record.entry);
  void* existing = slot.load(std::memory_order_acquire);
  if (existing == nullptr) {
    auto made = std::make_unique<TypeEntry>(record);
    if (slot.compare_exchange_strong(existing, made.get(), std::memory_order_acq_rel)) {
      return *made.release();
    }
  }
  return *static_cast<TypeEntry*>(existing);
}

std::string demangle(const std::type_info& type) { return boost::core::demangle(type.name()); }

}  // namespace ironpickle::internal

bool ironpickle::abi::report_form(const TypeRecord& record, bool is_adapted) noexcept {
  internal::TypeEntry& entry = internal::make_entry(record);
  (is_adapted ? entry.seen_adapted : entry.seen_as_cereal) = true;
  return true;
}
