// Two things that a pointer does not show, and that only the whole graph does:
//
// - Whether anything in the message owns the object of a weak pointer. If nothing does, the object
//   must stay behind: it would expire on arrival, and nobody asked for it to leave.
// - Whether the object is part of another, as with `shared_ptr<int>(engine, &engine->speed)`.
//
// The first pass over a graph guesses: a weak pointer is expired unless its object has been written
// already, and every object stands alone. That is right for nearly all graphs, such as a tree that
// is saved from its root. Afterwards `learn` checks the guess. If it was wrong, the graph is
// written again with what was learnt.
//
// A part has the control block of its whole, so only such objects are searched for each other.
#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/graph/identity_map.hpp"
#include "core/value/part_path.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// What tells the owners of standard shared or weak pointers apart. The standard only lets one
/// compare those, by `owner_before`, which cannot be hashed.
inline const void* control_block_of(const void* shared_pointer) {
  static_assert(sizeof(std::shared_ptr<void>) == 2 * sizeof(void*));
  const void* block = nullptr;
  std::memcpy(static_cast<void*>(&block),
              static_cast<const std::byte*>(shared_pointer) + sizeof(void*), sizeof(block));
  return block;
}

class Ownership {
 public:
  /// What a pass notes for `learn`, beside the objects that it writes.
  struct Notes {
    /// The objects of the weak pointers that it wrote as expired.
    std::vector<Object> left_out;
    /// By control block: the numbers of all weak pointers that it wrote as expired.
    std::unordered_map<const void*, std::uint64_t> expired;
    /// Whether a weak pointer was the first to lead to an object.
    bool followed_weak = false;
    std::unordered_set<const void*> extended;
  };

  struct Member {
    void* address;
    const TypeEntry* type;
    const void* control_block;
    bool extended;
    bool is_written;
  };

  /// Where a part lies in its outermost whole. One that has no path cannot be saved.
  struct Place {
    Member part;
    Member whole;
    std::optional<PartPath> path;
  };

  /// Returns whether the pass was wrong. The objects of every pass must outlive this.
  bool learn(IdentityMap& written, const Notes& notes);

  /// For the object of a weak pointer.
  bool is_owned(const void* object) const {
    return owned_.contains(object) || (has_fresh_objects() && !unowned_.contains(object));
  }
  const Place* place_of(const Object& object) const;
  bool has_parts(const void* object) const { return wholes_.contains(object); }

 private:
  /// A save function that makes new objects each time defeats any knowledge of addresses.
  bool has_fresh_objects() const { return lessons_ >= 3; }
  /// For objects that have one control block.
  void relate(std::span<const Member> group);
  const Place* place_of(const void* address, const TypeEntry& type, const void* block) const;

  int lessons_ = 0;
  std::unordered_set<const void*> owned_;
  std::unordered_set<const void*> unowned_;
  std::unordered_multimap<const void*, Place> parts_;
  std::unordered_set<const void*> wholes_;
};

}  // namespace ironpickle::internal
