// Loads a value by its stored schema, into a type that may have changed. See docs/evolution.md.
#pragma once

#include "core/graph/graph_reader.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {

/// A stored value does not fit its type. Whoever knows the field makes a full SchemaError of it.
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

/// Whether some stored values fit the type. Each number is checked again when it loads.
bool convertible(const SchemaNode& stored, const abi::TypeRecord& record);

/// False for a long double from another processor.
bool is_readable(const SchemaNode& stored);

/// Throws Mismatch if the number would change.
void store_exactly(Number number, const abi::TypeRecord& record, void* value);

/// The reason to give when `convertible` is false.
Mismatch mismatch_of(const SchemaNode& stored, const abi::TypeRecord& record);

void load_into(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record,
               void* existing);

/// Constructs the value in raw memory, calls `constructed`, and then loads the rest of it.
void build(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record, void* memory,
           abi::Callback<> constructed, bool extended);

Value load_new(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record);

}  // namespace ironpickle::internal
