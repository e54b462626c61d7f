// A check for users' tests: that a declaration names every member of its class.
//
// C++20 cannot list a class's members, but each takes room in an object. So this marks the bytes of
// all that the declaration names, and looks at the gaps. g++ can tell which bytes are padding. With
// another compiler, a gap counts as padding if the alignment of what follows it calls for that.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "ironpickle/core/class_layout.hpp"
#include "ironpickle/reflect/error.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

class MemberMap {
 public:
  explicit MemberMap(const void* object) : start_(static_cast<const char*>(object)) {}

  /// With `IsTransient`, the whole of this base is left out.
  template <bool IsTransient = false, class Class>
  void add_class(const Class& object) {
    if constexpr (has_vtable<Class>())
      add(std::addressof(object), sizeof(void*), alignof(void*), "");
    if constexpr (IsTransient || is_shared_from_this<Class>) {
      add(std::addressof(object), size_as_base<Class>(), alignof(Class), "a base");
    } else if constexpr (Declared<Class>) {
      apply_items([&](const auto&... item) { (add_item(object, item), ...); }, Items<Class>::all);
    }
    if constexpr (requires { add_shared_from_this(object); }) add_shared_from_this(object);
    [&]<class... B>(Pack<B...>) {
      (add_class<IsTransient>(*PointerTo<const B>(std::addressof(object))), ...);
    }(BasesOf<Class>{});
  }

  /// `used` is not zero for each byte that belongs to a member, or is empty if that is not known.
  /// As a template, it is compiled only by the files that call it.
  template <class = void>
  void require_no_gap(const char* type_name, std::size_t size, std::size_t alignment,
                      const std::vector<unsigned char>& used) {
    std::ranges::stable_sort(pieces_, {}, &Piece::offset);
    const bool is_over_aligned =
        std::ranges::none_of(pieces_, [&](const Piece& one) { return one.alignment >= alignment; });
    pieces_.push_back({size, 0, alignment, ""});
    std::string gaps;
    std::string place = "at its start";
    std::size_t end = 0;
    for (const Piece& next : pieces_) {
      std::size_t bytes = 0;
      if (!used.empty()) {
        for (std::size_t i = end; i < next.offset; ++i) bytes += used[i] != 0 ? 1U : 0U;
      } else if (next.offset > aligned_to(end, is_over_aligned ? alignment : next.alignment)) {
        bytes = next.offset - end;
      }
      if (bytes != 0) {
        gaps.append(gaps.empty() ? "" : ", and ").append(std::to_string(bytes));
        gaps.append(bytes == 1 ? " byte " : " bytes ").append(place);
      }
      if (next.offset + next.size > end && !next.name.empty()) place = "after " + next.name;
      end = std::max(end, next.offset + next.size);
    }
    if (gaps.empty()) return;
    throw Error(std::string(type_name) + " has members that its declaration does not name: " +
                gaps + ". Add field(...) for each, or transient(&Type::member) to leave it out.");
  }

 private:
  struct Piece {
    std::size_t offset;
    std::size_t size;
    std::size_t alignment;
    std::string name;
  };

  void add(const void* address, std::size_t size, std::size_t alignment, std::string name) {
    const auto offset = static_cast<std::size_t>(static_cast<const char*>(address) - start_);
    pieces_.push_back({offset, size, alignment, std::move(name)});
  }

  template <class T>
  void add_shared_from_this(const std::enable_shared_from_this<T>& base) {
    add(&base, sizeof(base), alignof(std::enable_shared_from_this<T>), "a base");
  }

  template <class Class, class Item>
  void add_item(const Class& object, const Item& item) {
    if constexpr (Item::role == Role::transient_base) {
      add_class<true>(*PointerTo<const typename Item::Base>(std::addressof(object)));
    } else if constexpr (Item::role == Role::field || Item::role == Role::transient_member) {
      std::string name = "a transient member";
      if constexpr (Item::role == Role::field) name = std::string("the field '") + item.name + "'";
      const auto* owner = PointerTo<const typename Item::Class>(std::addressof(object));
      add(std::addressof(owner->*item.member), sizeof(typename Item::Member),
          alignof(typename Item::Member), std::move(name));
    }
  }

  const char* start_;
  std::vector<Piece> pieces_;
};

template <class T>
std::vector<unsigned char> bytes_in_use() {
#if __has_builtin(__builtin_clear_padding)
  // The builtin takes a class that is not trivially copyable only as a variable.
  union Memory {
    Memory() {}   // NOLINT(modernize-use-equals-default): that would construct a T.
    ~Memory() {}  // NOLINT(modernize-use-equals-default)
    T object;
  };
  static thread_local Memory memory;
  auto* bytes = reinterpret_cast<unsigned char*>(&memory);
  std::memset(bytes, 0xFF, sizeof(T));
  __builtin_clear_padding(&memory);
  return {bytes, bytes + sizeof(T)};
#else
  return {};
#endif
}

}  // namespace ironpickle::detail

namespace ironpickle {

/// Throws Error if T or one of its bases has a member that is neither a field nor transient. Any
/// object serves, as only its layout is read. The types of the fields are not checked.
template <class T>
void check_members(const T& object) {
  static_assert(detail::Declared<T> && std::is_class_v<T> && !std::is_abstract_v<T>,
                "ironpickle: check_members takes a declared class that is not abstract");
  const char* name = detail::Description<T>::type_name;
  if (typeid(object) != typeid(T)) {
    throw Error(std::string("this object's class derives from ") + name +
                ". Pass it to check_members as that class.");
  }
  if constexpr (!std::is_empty_v<T>) {
    detail::MemberMap members(std::addressof(object));
    members.add_class(object);
    members.require_no_gap(name, sizeof(T), alignof(T), detail::bytes_in_use<T>());
  }
}

}  // namespace ironpickle
IRONPICKLE_END_LOCAL
