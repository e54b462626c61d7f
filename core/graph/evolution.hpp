// Loads a value into a type that may have changed since it was saved. docs/evolution.md has the
// rules.
//
// A message holds the schema of every type in it, so the old bytes can be read without the old
// code. These functions walk two trees side by side: the stored schema, which says what the next
// bytes are, and the current record, which says where they go. For a field that was saved as
// vector<int32_t> and is now optional<set<int64_t>>, they read a count and that many 4-byte
// integers, widen each, fill a set, and put it in the optional.
//
// Wherever the two trees are identical, the type's compiled codec takes over. Types that have no
// codec always load here, changed or not. evolution_rules.cpp says which types convert, and
// field_loader.hpp matches the fields of a class.
#pragma once

#include "core/graph/graph_reader.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {

/// A stored value does not fit its type. The message is only the reason: the caller that knows the
/// field catches it, and throws a SchemaError with the field's name and a remedy.
class Mismatch : public SchemaError {
 public:
  using SchemaError::SchemaError;
};

template <class Work>
void explain_mismatch(const abi::TypeRecord& root, Work work) {
  try {
    work();
  } catch (const Mismatch& mismatch) {
    throw SchemaError("cannot load a " + describe(root) + ": " + mismatch.what() +
                      ". Ask for the type that was saved.");
  }
}

/// Whether a value of the stored type can fit the current one. Whether this particular value does,
/// such as an int64 in an int8, is checked as it loads.
bool convertible(const SchemaNode& stored, const abi::TypeRecord& record);

/// Reads a number or a bool. Throws Mismatch if this processor cannot hold it.
Number read_stored_number(GraphReader& in, const SchemaNode& stored);

/// Throws Mismatch if the number would change.
void store_exactly(Number number, const abi::TypeRecord& record, void* value);

/// The reason to give when `convertible` is false.
Mismatch mismatch_of(const SchemaNode& stored, const abi::TypeRecord& record);

void load_into(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record,
               void* existing);

/// Constructs the value in raw memory, calls `constructed`, and then loads the rest of it. In that
/// call the caller takes ownership, so that cycles can refer to the value and an error destroys it.
void build(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record, void* memory,
           abi::Callback<> constructed, bool extended);

/// Counts what an adapter may allocate for this form against the load's limit.
void charge_conversion(GraphReader& in, const abi::TypeRecord& adapted, void* form);

Value load_new(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record);

}  // namespace ironpickle::internal
