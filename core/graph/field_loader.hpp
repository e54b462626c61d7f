// Loads the fields of one class by name, and runs its `migrate` hooks.
//
// The first object of a class makes a FieldPlan, which pairs each stored field with a current one.
// For a class saved as {size, colour, label} that is now {name (was "label"), size, weight}:
//
//   size    load into size
//   colour  skip
//   label   load into name
//
// `weight` keeps the value that the constructor gave it.
//
// The input is in the stored order, which is not always the order of use. A constructor's arguments
// must load before the object exists, and a `migrate` hook may ask for any stored field afterwards.
// For both, the loader marks where each field begins, and goes back to read it.
#pragma once

#include <vector>

#include "core/graph/graph_reader.hpp"
#include "ironpickle/messages/serialize.hpp"

namespace ironpickle::internal {

/// Which current field each stored one goes to. A load works it out once for each class.
struct FieldPlan {
  struct Step {
    /// Null if the class no longer has the field.
    const Field* field = nullptr;
    bool convertible = false;
    /// Its position among the constructor's parameters, or -1.
    int parameter = -1;
  };

  std::vector<Step> steps;
  bool identical = false;
  bool migrates = false;
  bool has_after_load = false;
};

class FieldLoader {
 public:
  FieldLoader(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record);

  void load_into(void* object);
  void build(void* memory, abi::Callback<> constructed, bool extended);

  // For StoredFields.
  const SchemaNode* stored_type(std::string_view name) const;
  void load_again(std::string_view name, const abi::TypeRecord& record, abi::Receiver receiver);

 private:
  /// Loads the stored fields from `first` on, and then migrates.
  void load_rest(std::size_t first, void* object);
  void load_field(std::size_t index, void* object);
  void migrate(void* object);
  std::size_t index_of(std::string_view name) const;
  template <class Work>
  void as_field(std::string_view name, Work work) const;

  GraphReader* in_;
  const SchemaNode* stored_;
  const abi::TypeRecord* record_;
  const FieldPlan* plan_;
  /// Where each stored field begins, and whether a hook has read it.
  std::vector<GraphReader::Mark> marks_;
  std::vector<bool> read_by_hook_;
};

}  // namespace ironpickle::internal
