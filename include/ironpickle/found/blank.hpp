// Lets a load make an object of a cell's class that has no default constructor.
//
// As pickle does not run `__init__` again, we run none of the user's constructors. The class gets
// one more, which takes a `Blank` and gives the members empty values for the load to overwrite:
//
//   template <class... Base>
//   explicit Linear(Blank<Base...>) : Base(blank_of<Base>())..., weights(make<Weights>()) {}
//
// A member keeps its own initializer instead, unless that reads another member. So a member that
// was added after the data was saved has its value. `ironpickle_unfinished` names the others.
//
// An aggregate must stay one, so it gets a static function that does the same.
//
// The class's destructor may count on what its constructors do, and a load can fail. So a blank is
// noted until the load is over, and the body of the destructor is skipped for one that still is.
#pragma once

#include "ironpickle/core/class_layout.hpp"

namespace ironpickle::abi {
IRONPICKLE_API void note_unfinished(const void* object);
/// Returns whether it had been noted.
IRONPICKLE_API bool forget_unfinished(const void* object) noexcept;
}  // namespace ironpickle::abi

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// What a class has been given.
enum class BlankBy : unsigned char { nothing, constructor, function };

/// `Base` are the bases that need such a constructor too. `Maker` only puts off the compiling.
template <class Maker, class... Base>
struct Blank {};

template <class Maker, class T>
struct BlankAggregate {
  operator T() const { return T::template ironpickle_blank<Maker>(); }  // NOLINT(*-explicit-*)
};

template <class M>
constexpr bool can_make() {
  if constexpr (Constructible<M> || GivenBlank<M>) {
    return true;
  } else if constexpr (KindIs<M, Kind::array, Kind::tuple>) {
    return []<class... P>(Pack<P...>) { return (can_make<P>() && ...); }(PartsOf<M>{});
  } else {
    return false;
  }
}

struct BlankMaker {
  template <class T>
  using Same = T;

  template <class Base>
  static auto blank_of() {
    return Description<Base>::blank();
  }

  template <class Member, class M = std::remove_cv_t<Member>>
  static M make() {
    if constexpr (Constructible<M>) {
      return Access::make<M>();
    } else if constexpr (GivenBlank<M>) {
      return M(blank_of<M>());
    } else {
      return []<std::size_t... I>(std::index_sequence<I...>) {
        return M{make<std::tuple_element_t<I, M>>()...};
      }(std::make_index_sequence<std::tuple_size_v<M>>{});
    }
  }
};

template <class... A, class B>
constexpr std::conditional_t<(std::is_same_v<A, B> || ...), Pack<A...>, Pack<A..., B>> with_base(
    Pack<A...> /*earlier*/, Pack<B> /*base*/) {
  return {};
}

/// The bases that a constructor of the most derived class initialises, and that need a Blank. With
/// `Direct`, `Derived` is that class.
template <class Derived, bool Direct, class Needing, class B, class... Rest>
constexpr auto bases_needing_blank(Needing needing, Pack<B, Rest...> bases);
template <class Derived, bool Direct, class Needing>
constexpr auto bases_needing_blank(Needing needing, Pack<> /*bases*/) {
  return needing;
}
template <class Derived, bool Direct, class Needing, class B, class... Rest>
constexpr auto bases_needing_blank(Needing needing, Pack<B, Rest...> /*bases*/) {
  const auto inner = bases_needing_blank<B, false>(needing, NamedBases<B>{});
  if constexpr (GivenBlank<B> && (Direct || InheritsVirtually<Derived, B>)) {
    return bases_needing_blank<Derived, Direct>(with_base(inner, Pack<B>{}), Pack<Rest...>{});
  } else {
    return bases_needing_blank<Derived, Direct>(inner, Pack<Rest...>{});
  }
}

template <class T, std::size_t... F>
constexpr bool can_make_fields(std::index_sequence<F...> /*fields*/) {
  return !Items<T>::template has<Role::unsaved> && (can_make<MemberAt<T, F>>() && ...);
}

template <class... Base>
constexpr Blank<BlankMaker, Base...> blank_with(Pack<Base...> /*bases*/) {
  return {};
}

/// The argument from which a T is constructed, or nothing if there is no such way.
template <class T>
constexpr auto blank_argument() {
  if constexpr (T::ironpickle_blank_by == BlankBy::nothing) {
    return;
  } else if constexpr (!can_make_fields<T>(typename Items<T>::template With<Role::field>{})) {
    return;
  } else if constexpr (T::ironpickle_blank_by == BlankBy::constructor) {
    return blank_with(bases_needing_blank<T, true>(Pack<>{}, NamedBases<T>{}));
  } else if constexpr (std::is_aggregate_v<T> && Constructible<T, BlankAggregate<BlankMaker, T>>) {
    return BlankAggregate<BlankMaker, T>{};
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
