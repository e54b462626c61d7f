// What the compiler can tell of a class's bases, and of the room that they take.
#pragma once

#include <cstddef>

#include "ironpickle/core/kinds.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// Folds searches whose results are a Pack of one type or of none: the last match wins.
template <class... A, class... B>
constexpr std::conditional_t<sizeof...(B) != 0, Pack<B...>, Pack<A...>> operator|(
    Pack<A...> /*earlier*/, Pack<B...> /*later*/) {
  return {};
}

template <class T, std::size_t... I>
Pack<typename Items<T>::template At<I>::Base...> bases_at(std::index_sequence<I...>);

/// The bases that T's declaration names in one role, as a Pack.
template <class T, Role R = Role::base>
using NamedBases = decltype(bases_at<T>(typename Items<T>::template With<R>{}));

/// g++ can list a class's bases. For another compiler, we know only those that are declared.
#if defined(__GNUC__) && !defined(__clang__)
inline constexpr bool compiler_lists_bases = true;
template <class T>
struct KnownBases {
  using type = Pack<__direct_bases(T)...>;
};
#else
inline constexpr bool compiler_lists_bases = false;
template <class T>
struct KnownBases {
  using type = Pack<>;
};
template <Declared T>
struct KnownBases<T> {
  using type = NamedBases<T>;
};
#endif

template <class T>
using BasesOf = typename KnownBases<T>::type;

template <class T>
using PointerTo = T*;

/// A cast in this form also passes a private base, and fails only for a virtual one.
template <class Derived, class Base>
concept InheritsVirtually = !requires(Base* base) { PointerTo<Derived>(base); };

template <class T>
inline constexpr bool is_shared_from_this = false;
template <class T>
inline constexpr bool is_shared_from_this<std::enable_shared_from_this<T>> = true;

template <class T>
constexpr bool has_vtable() {
  return std::is_polymorphic_v<T> || []<class... B>(Pack<B...>) {
    return ((InheritsVirtually<T, B> || has_vtable<B>()) || ...);
  }(BasesOf<T>{});
}

// The compiler puts `next` into the padding at the end of a T, if it may use that.
template <class T>
struct AfterBase : T {
  ~AfterBase();  // NOLINT(modernize-use-override): T's need not be virtual.
  char next;
};
template <class T>
struct AfterMember {
  [[no_unique_address]] T value;
  char next;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

/// The room that T takes as a base: without its virtual bases and the padding at its end.
template <class T>
constexpr std::size_t size_as_base() {
  return offsetof(AfterBase<T>, next);
}

/// The size of a whole T, without the padding at its end.
template <class T>
constexpr std::size_t data_size_of() {
  if constexpr (std::is_abstract_v<T>) {
    return sizeof(T);
  } else {
    return offsetof(AfterMember<T>, next);
  }
}

#pragma GCC diagnostic pop

constexpr std::size_t aligned_to(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// Whether a base has data members of its own, which is so if its bases do not fill it. Of those,
/// the first that has a vtable lies first, and the others follow in their order.
template <class T, class... B>
constexpr bool has_own_members(Pack<B...> /*bases*/) {
  struct Place {
    std::size_t size;
    std::size_t alignment;
    bool has_vtable;
  };
  std::array<Place, sizeof...(B)> places{
      (InheritsVirtually<T, B> || std::is_empty_v<B>
           ? Place{0, 1, false}
           : Place{size_as_base<B>(), alignof(B), has_vtable<B>()})...};
  std::size_t end = has_vtable<T>() ? sizeof(void*) : 0;
  for (Place& place : places) {
    if (!place.has_vtable) continue;
    end = std::exchange(place, {0, 1, false}).size;
    break;
  }
  for (const Place& place : places) end = aligned_to(end, place.alignment) + place.size;
  return size_as_base<T>() > end;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
