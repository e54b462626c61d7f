// What the library derives from a record: its name, its flattened fields and its schema.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "ironpickle/reflect/record.hpp"
#include "reflect/schema.hpp"

namespace ironpickle::internal {

struct Module;

/// A class, or one of its base subobjects.
struct Ancestor {
  const abi::TypeRecord* record;
  std::vector<const abi::BaseRecord*> path;

  void* locate(void* object) const {
    for (const abi::BaseRecord* step : path) object = step->upcast(object);
    return object;
  }
};

struct Field {
  const abi::FieldRecord* record;
  const Ancestor* owner;

  const char* name() const { return record->name; }
  const abi::TypeRecord& type() const { return record->type(); }
  /// A property has no address, so this gives that of the class which declares it.
  void* locate(void* object) const { return record->locate(owner->locate(object)); }
  bool is_property() const {
    return type().kind == abi::Kind::adapted && type().conversion->property != nullptr;
  }
  /// The type of the values that can be assigned to it.
  const abi::TypeRecord& value_type() const { return is_property() ? type().parts[0]() : type(); }
};

/// Entries live as long as the process. Once one is registered, only its atomics change.
class TypeEntry {
 public:
  explicit TypeEntry(const abi::TypeRecord& record);

  const abi::TypeRecord* record;
  std::string name;
  abi::Naming naming = abi::Naming::unlisted;
  /// Null for a type that is linked into the process.
  const Module* module = nullptr;
  /// For a type of a plugin that we did not load: the host links it, or has opened it itself.
  std::string_view plugin_name;
  const void* plugin_image = nullptr;
  /// That plugin has been found to be linked.
  mutable std::atomic<bool> is_linked = false;
  /// For a Python subclass: its native base, whose record it shares.
  const TypeEntry* guest_of = nullptr;
  /// Another C++ type in the same scope has this name.
  std::atomic<bool> conflicted = false;
  /// It is found, has no vtable, and is the base of a class with more state.
  std::atomic<bool> may_be_sliced = false;
  /// Whether a file of its module stores it through its adapter, and one through cereal functions.
  std::atomic<bool> seen_adapted = false;
  std::atomic<bool> seen_as_cereal = false;
  /// A part of a found class that some file of its module cannot save.
  std::atomic<const abi::Unsaved*> seen_unsaved = nullptr;
  /// For a class that a pybind11 module binds: makes a blank object of its trampoline.
  std::atomic<std::shared_ptr<void> (*)()> make_trampoline = nullptr;

  /// Bases before the classes that derive from them, and the class itself last. A cereal type has
  /// these only if it was found in a cell.
  std::vector<Ancestor> ancestors;
  std::vector<Field> fields;
  /// The constructor's fields, then the pointer-free ones, then the rest.
  std::vector<Field> stored_order;

  /// The field's position among the parameters of the constructor that a load calls, or -1.
  int parameter_of(const Field& field) const;

  /// The type's schema, encoded as a message stores it, and parsed.
  const std::string& schema_bytes() const;
  const SchemaNode& schema() const;
  /// Its schema without what only storing adds. Modules that were built against different releases
  /// agree on this, and a type that cannot be saved has it too.
  const std::string& layout_bytes() const;

  /// The name for messages: the declared one, or else the C++ one.
  std::string label() const;

 private:
  void add_ancestors(const abi::TypeRecord& type, std::vector<const abi::BaseRecord*>& path,
                     std::vector<const abi::TypeRecord*>& virtual_bases);
  void describe() const;

  mutable std::once_flag described_once_;
  mutable std::atomic<bool> described_ = false;
  mutable std::once_flag laid_out_once_;
  mutable std::string schema_bytes_;
  mutable std::string layout_bytes_;
  mutable Schema schema_;
};

TypeEntry& make_entry(const abi::TypeRecord& record);

inline const TypeEntry& entry_of(const abi::TypeRecord& record) {
  const void* entry = std::atomic_ref(record.entry).load(std::memory_order_acquire);
  return entry != nullptr ? *static_cast<const TypeEntry*>(entry) : make_entry(record);
}

/// The type as which a value is stored, and which Python sees: for an adapted one, its form.
inline const abi::TypeRecord& seen_as(const abi::TypeRecord& record) {
  return record.kind == abi::Kind::adapted ? seen_as(record.parts[0]()) : record;
}

// The records of a plugin that was built against 0.1.0 end before these members.

inline abi::RecordOf stand_in_of(const abi::TypeRecord& record) {
  return record.record_size > offsetof(abi::TypeRecord, stand_in) ? record.stand_in : nullptr;
}

inline bool rebuild_is_unfinished(const abi::TypeRecord& record) {
  return record.has(abi::flag::found) && record.declaration->unfinished_fields != nullptr;
}

inline const abi::RuleCalls* rule_calls(const abi::TypeRecord& record) {
  return record.record_size > offsetof(abi::TypeRecord, rules) ? record.rules : nullptr;
}

/// Any such object begins with a pointer into its vtable, and its type comes just before that.
inline const std::type_info& dynamic_type_of(const void* polymorphic) {
  return *(*static_cast<const std::type_info* const* const*>(polymorphic))[-1];
}

std::string demangle(const std::type_info& type);

}  // namespace ironpickle::internal
