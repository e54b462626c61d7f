// The last step of a load, once the graph is whole: sorts sets again, then runs after-load hooks.
#pragma once

#include <unordered_map>
#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

class Settler {
 public:
  /// Adds a shared object that this load made. Pointers to any others are not followed.
  void expect(void* object, const TypeEntry* type);

  /// Settles each value once, after those that it owns. The root may be null.
  void run(const abi::TypeRecord* root_record, void* root);

 private:
  using Key = std::pair<void*, const abi::TypeRecord*>;
  enum class Pass : std::uint8_t { reorder, hooks };

  void visit(const abi::TypeRecord& record, void* value);
  void visit_object(void* object);

  std::vector<Key> objects_;
  std::unordered_map<void*, const abi::TypeRecord*> waiting_;
  Pass pass_ = Pass::reorder;
};

}  // namespace ironpickle::internal
