// The ABI fixes the layout of these tables. Only libstdc++ has a header for them, so they are
// declared here.
#include "reflect/layout/direct_bases.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace ironpickle::internal {
namespace {

struct BaseEntry {
  const std::type_info* type;
  std::int64_t offset_and_flags;

  bool is_virtual() const { return (offset_and_flags & 1) != 0; }
  bool is_public() const { return (offset_and_flags & 2) != 0; }
  /// For a virtual base, it is where the object's vtable holds the offset.
  std::ptrdiff_t offset() const { return offset_and_flags >> 8U; }
};

template <class T>
T read_beside(const void* start, std::ptrdiff_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const std::byte*>(start) + offset, sizeof(T));
  return value;
}

// The class of a type_info says which table follows it. These have one of each.
struct NoBase {};
struct OnePlainBase : NoBase {};
struct OtherBases : virtual NoBase {};

template <class Visit>
void for_each_base(const std::type_info& type, Visit visit) {
  constexpr std::ptrdiff_t table = sizeof(std::type_info);
  const std::type_info& single = typeid(OnePlainBase);
  const std::type_info& general = typeid(OtherBases);
  if (typeid(type) == typeid(single)) {
    visit(BaseEntry{read_beside<const std::type_info*>(&type, table), 2});
  } else if (typeid(type) == typeid(general)) {
    // Four bytes of flags, four with the count, and the entries.
    const auto count = read_beside<std::uint32_t>(&type, table + 4);
    for (std::ptrdiff_t i = 0; i != count; ++i)
      visit(read_beside<BaseEntry>(&type, table + 8 + (i * std::ptrdiff_t{sizeof(BaseEntry)})));
  }
}

struct PublicBaseSearch {
  /// Two paths lead to one subobject if they have the same last virtual base and offset from it.
  struct Path {
    const std::type_info* anchor;
    std::ptrdiff_t offset;
    std::byte* address;
    bool is_public;
  };

  void enter(const std::type_info& type, const Path& path) {
    if (type == *wanted) {
      if (found && (*found->anchor != *path.anchor || found->offset != path.offset))
        is_ambiguous = true;
      if (!found || path.is_public) found = path;
      return;
    }
    for_each_base(type, [&](const BaseEntry& base) {
      Path next{base.is_virtual() ? base.type : path.anchor,
                base.is_virtual() ? 0 : path.offset + base.offset(), path.address,
                path.is_public && base.is_public()};
      if (next.address != nullptr) {
        next.address += base.is_virtual() ? read_beside<std::ptrdiff_t>(
                                                read_beside<void*>(path.address, 0), base.offset())
                                          : base.offset();
      }
      enter(*base.type, next);
    });
  }

  const std::type_info* wanted;
  std::optional<Path> found{};
  bool is_ambiguous = false;
};

}  // namespace

std::vector<DirectBase> direct_bases(const std::type_info& type) {
  std::vector<DirectBase> bases;
  for_each_base(type, [&](const BaseEntry& base) {
    bases.push_back({base.type, std::nullopt});
    if (!base.is_virtual()) bases.back().offset = static_cast<std::size_t>(base.offset());
  });
  return bases;
}

bool has_virtual_base(const std::type_info& type, const std::type_info* wanted) {
  return std::ranges::any_of(direct_bases(type), [&](const DirectBase& base) {
    return (!base.offset && (wanted == nullptr || *base.type == *wanted)) ||
           has_virtual_base(*base.type, wanted);
  });
}

bool move_to_public_base(const std::type_info& type, void*& object, const std::type_info& base) {
  PublicBaseSearch search{&base};
  search.enter(type, {&type, 0, static_cast<std::byte*>(object), true});
  if (!search.found || !search.found->is_public || search.is_ambiguous) return false;
  object = search.found->address;
  return true;
}

}  // namespace ironpickle::internal
