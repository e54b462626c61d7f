// Names a part of a live value, so that the same part can be found in a copy of that value.
//
// A path has a step for each level, such as {"engines", "2", "speed"}. A step is a field's name, an
// index, a map's key, or ":" and the name of a base. It is empty for what an optional, a variant or
// a unique pointer holds. Names, unlike offsets, still hold once the classes have changed.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

using PartPath = std::vector<std::string>;

/// A value at an address.
struct Located {
  const abi::TypeRecord* record = nullptr;
  void* value = nullptr;
};

struct Wanted {
  const abi::TypeRecord* record;
  std::size_t number;
};
/// The path is null if a copy could hold the part elsewhere, as a hash set may, or if the part is
/// hidden in a cereal type or a string.
using FoundPart = std::function<void(std::size_t number, const PartPath* path)>;

/// Reports each wanted value that lies inside `whole`, or behind its unique pointers.
void search_parts(Located whole, const std::multimap<const void*, Wanted>& wanted,
                  const FoundPart& found);

/// Follows paths. It remembers the containers that it has entered, which must not change.
class PartFinder {
 public:
  /// The result has no record if there is no such part. With `only_fixed`, it enters nothing that
  /// can move its contents, such as a vector.
  Located find(Located whole, const PartPath& path, bool only_fixed);

 private:
  struct Contents {
    std::vector<void*> by_index;
    std::unordered_map<std::string, void*> by_key;
  };

  Located step_into(Located whole, const std::string& step);
  const Contents& contents_of(Located container);

  std::map<std::pair<const void*, const abi::TypeRecord*>, Contents> entered_;
};

}  // namespace ironpickle::internal
