// The last step of a load, once every object exists: sorts sets and maps again, and then runs the
// after-load hooks. The code calls these two together "settling".
//
// Neither can be done during the load, because of cycles. Take a set<shared_ptr<Node>> that is
// ordered by the nodes' names. A node may be inserted while it is still loading and has no name,
// which leaves the set in the wrong order. A hook could likewise see a half-loaded object.
//
// So the Settler walks the finished graph twice: first to sort, so that any hook can search any
// set, and then to run the hooks. A value is handled after the values that it owns, as far as
// cycles allow. Weak pointers are not followed.
#pragma once

#include <unordered_map>
#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

class Settler {
 public:
  /// Adds a shared object that this load made. Pointers to any others are not followed.
  void expect(void* object, const TypeEntry* type);

  /// Handles the root, which may be null, and then the expected objects that it does not lead to.
  void run(const abi::TypeRecord* root_record, void* root);

 private:
  using Key = std::pair<void*, const abi::TypeRecord*>;
  enum class Pass : std::uint8_t { reorder, hooks };

  void visit(const abi::TypeRecord& record, void* value);
  void visit_object(void* object);

  std::vector<Key> objects_;
  std::unordered_map<void*, const abi::TypeRecord*> waiting_;
  Pass pass_ = Pass::reorder;
  /// Inside a form that was settled as it loaded. Only the objects that it points to are left.
  bool in_copy_ = false;
};

}  // namespace ironpickle::internal
