#include "core/graph/slicing.hpp"

#include <algorithm>

#include "core/graph/ownership.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {
namespace {

bool derives_from(const TypeEntry& type, const TypeEntry& base) {
  const auto is_it = [&](const Ancestor& one) {
    return !one.path.empty() && *one.record->cpp_type == *base.record->cpp_type;
  };
  return std::ranges::any_of(type.ancestors, is_it);
}

/// Each kind of control block has the class, or a pointer to it, as its first template argument.
bool is_block_of(std::string_view block, const TypeEntry& type) {
  const std::string name = demangle(*type.record->cpp_type);
  block.remove_prefix(block.find('<') + 1);
  return block.starts_with(name) && block.find_first_of(",* ", name.size()) == name.size();
}

}  // namespace

const TypeEntry* derived_class_of(const Object& object) {
  if (const auto* deleter = std::get_deleter<ValueDeleter>(object.owner)) {
    const TypeEntry& made = entry_of(*deleter->record);
    return derives_from(made, *object.type) ? &made : nullptr;
  }
  const void* block = control_block_of(&object.owner);
  if (block == nullptr) return nullptr;
  const std::pair asked(&dynamic_type_of(block), object.type);
  thread_local std::remove_const_t<decltype(asked)> last_whole;
  if (asked == last_whole) return nullptr;

  const std::string name = demangle(*asked.first);
  for (const TypeEntry* type : listed_types()) {
    if (derives_from(*type, *object.type) && is_block_of(name, *type)) return type;
  }
  last_whole = asked;
  return nullptr;
}

}  // namespace ironpickle::internal
