#include "core/graph/ownership.hpp"

#include <algorithm>

#include "ironpickle/reflect/error.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {

bool Ownership::learn(IdentityMap& written, const Notes& notes) {
  const std::size_t owned_before = owned_.size();
  const std::size_t parts_before = parts_.size();

  std::vector<Member> members;
  written.for_each([&](const void* address, const TypeEntry* type, const void* block) {
    if (block == nullptr) return;
    members.push_back(
        {const_cast<void*>(address), type, block, notes.extended.contains(address), true});
  });
  std::unordered_set<const void*> seen;
  for (const Object& one : notes.left_out) {
    void* address = one.owner.get();
    if (!seen.insert(address).second) continue;
    (written.has(address) ? owned_ : unowned_).insert(address);
    if (one.type != nullptr)
      members.push_back({address, one.type, control_block_of(&one.owner), one.extended, false});
  }

  std::ranges::stable_sort(members, std::less(), &Member::control_block);
  for (auto first = members.begin(); first != members.end();) {
    const auto last = std::find_if(first, members.end(), [&](const Member& one) {
      return one.control_block != first->control_block;
    });
    if (last - first > 1) relate({first, last});
    first = last;
  }

  if (parts_.size() != parts_before && has_fresh_objects()) {
    throw SaveError(
        "cannot save a pointer to part of an object that a save function makes anew on each call. "
        "Save that object alone, and make the pointer again after the load.");
  }
  const bool was_wrong = owned_.size() != owned_before || parts_.size() != parts_before;
  lessons_ += was_wrong ? 1 : 0;
  return was_wrong;
}

void Ownership::relate(std::span<const Member> group) {
  // A weak pointer's object is listed twice if it was written later.
  std::vector<const Member*> members;
  std::multimap<const void*, Wanted> wanted;
  for (const Member& one : group) {
    const auto [first, last] = wanted.equal_range(one.address);
    if (std::any_of(first, last, [&](const auto& other) {
          return same_type(*other.second.record, *one.type->record);
        }))
      continue;
    wanted.emplace(one.address, Wanted{one.type->record, members.size()});
    members.push_back(&one);
  }
  if (members.size() == 1) return;

  std::vector<std::vector<std::pair<std::size_t, std::optional<PartPath>>>> inside(members.size());
  std::vector<bool> is_part(members.size());
  for (std::size_t whole = 0; whole != members.size(); ++whole) {
    search_parts({members[whole]->type->record, members[whole]->address}, wanted,
                 [&](std::size_t part, const PartPath* path) {
                   inside[whole].emplace_back(
                       part, path != nullptr ? std::optional(*path) : std::nullopt);
                   if (path != nullptr) is_part[part] = true;
                 });
  }

  for (std::size_t index = 0; index != members.size(); ++index) {
    const Member& whole = *members[index];
    const auto is_written = [&](const auto& one) { return members[one.first]->is_written; };
    if (is_part[index] || !(whole.is_written || std::ranges::any_of(inside[index], is_written)))
      continue;
    for (auto& [number, path] : inside[index]) {
      const Member& part = *members[number];
      for (const Member* one : {&whole, &part}) {
        if (!one->is_written) owned_.insert(one->address);
      }
      wholes_.insert(whole.address);
      if (place_of(part.address, *part.type, part.control_block) == nullptr)
        parts_.emplace(part.address, Place{part, whole, std::move(path)});
    }
  }
}

const Ownership::Place* Ownership::place_of(const Object& object) const {
  return place_of(object.owner.get(), *object.type, control_block_of(&object.owner));
}

const Ownership::Place* Ownership::place_of(const void* address, const TypeEntry& type,
                                            const void* block) const {
  for (auto [one, end] = parts_.equal_range(address); one != end; ++one) {
    const Member& part = one->second.part;
    if (part.control_block == block && same_type(*part.type->record, *type.record))
      return &one->second;
  }
  return nullptr;
}

}  // namespace ironpickle::internal
