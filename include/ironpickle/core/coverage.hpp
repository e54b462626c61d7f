// Finds the slips in a declaration that would lose state: a member that is named twice, as in
// `field("low", &R::low), field("high", &R::low)`, and a base that is not named at all.
//
// A base needs no item of its own if nothing in it would be lost:
//
// - It has no data members, like a tag or an interface, or it is an enable_shared_from_this.
// - It is found or not declared, and the derived class names members of it. They then count as the
//   derived class's own, of which any may be left out.
// - It is declared, has no after-load hook, and the derived class names each of its fields.
//
// The same is then asked of its own bases. g++ answers this while it compiles. Other compilers
// cannot list bases, so their records carry a Coverage, and reflect/forgotten_bases.cpp decides.
#pragma once

#include "ironpickle/core/call_signature.hpp"
#include "ironpickle/core/class_layout.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class Item, class Member>
constexpr bool names_member(const Item& item, Member member) {
  if constexpr (requires { requires std::is_same_v<decltype(item.member), Member>; }) {
    return item.member == member;
  } else {
    return false;
  }
}

template <class T, class Member, std::size_t... I>
constexpr bool is_named_by([[maybe_unused]] Member member, [[maybe_unused]] std::size_t except,
                           std::index_sequence<I...> /*items*/) {
  using All = Items<T>;
  // Of two fields, only the later one counts as the repeat, so that there is one error.
  return (((I < except || All::template At<I>::role != Role::field) &&
           names_member(item_at<I>(All::all), member)) ||
          ...);
}

/// Whether an item of T's declaration names the member, other than the one at `except`.
template <class T, class Member>
constexpr bool is_named_in(Member member, std::size_t except = SIZE_MAX) {
  return is_named_by<T>(member, except, typename Items<T>::Every{});
}

template <class T, class Member>
constexpr bool is_saved_by(Member member) {
  if constexpr (Declared<T>) {
    return [&]<class... B, std::size_t... F>(Pack<B...>, std::index_sequence<F...>) {
      return (names_member(item_at<F>(Items<T>::all), member) || ...) ||
             (is_saved_by<B>(member) || ...);
    }(NamedBases<T>{}, typename Items<T>::template With<Role::field>{});
  } else {
    return false;
  }
}

/// Whether the field at `position` is also an earlier field, a transient member or a base's field.
template <class T, class Owner, class M>
constexpr bool is_repeated(M Owner::* member, std::size_t position) {
  if constexpr (!std::is_same_v<Owner, T>) {
    if ([&]<class... B>(Pack<B...>) { return (is_saved_by<B>(member) || ...); }(NamedBases<T>{}))
      return true;
  }
  return is_named_in<T>(member, position);
}

template <class T, class Owner>
constexpr bool names_a_member_of() {
  return
      []<std::size_t... F, std::size_t... L>(std::index_sequence<F...>, std::index_sequence<L...>) {
        return (std::is_same_v<typename Items<T>::template At<F>::Class, Owner> || ...) ||
               (std::is_same_v<typename Items<T>::template At<L>::Class, Owner> || ...);
      }(typename Items<T>::template With<Role::field>{},
        typename Items<T>::template With<Role::transient_member>{});
}

/// A virtual base is also named through any base that shares it.
template <class B, bool IsVirtual, class... Named>
constexpr bool is_among(Pack<Named...> /*named*/) {
  return ((IsVirtual ? std::is_base_of_v<B, Named> : std::is_same_v<B, Named>) || ...);
}

template <class T, class Derived, class... B>
constexpr auto forgotten_among(Pack<B...> bases);

template <class T, class B, bool IsVirtual>
constexpr auto forgotten_in() {
  if constexpr (std::is_empty_v<B> || is_shared_from_this<B> ||
                is_among<B, IsVirtual>(NamedBases<T>{}) ||
                is_among<B, IsVirtual>(NamedBases<T, Role::transient_base>{})) {
    return Pack<>{};
  } else if constexpr (Declared<B> && !Found<B>) {
    constexpr bool has_all_fields = []<std::size_t... F>(std::index_sequence<F...>) {
      return (is_named_in<T>(item_at<F>(Items<B>::all).member) && ...);
    }(typename Items<B>::template With<Role::field>{});
    if constexpr (has_all_fields && !Items<B>::template has<Role::after_load> &&
                  !Items<B>::template has<Role::property>) {
      return forgotten_among<T, B>(NamedBases<B>{});
    } else {
      return Pack<B>{};
    }
  } else if constexpr (names_a_member_of<T, B>()) {
    return forgotten_among<T, B>(BasesOf<B>{});
  } else if constexpr (has_own_members<B>(BasesOf<B>{})) {
    return Pack<B>{};
  } else {
    // Name vector<int>, say, and not the library's class in which it keeps its members.
    using Inner = decltype(forgotten_among<T, B>(BasesOf<B>{}));
    return []<class... Found>(Pack<Found...>) {
      return std::conditional_t<(Declared<Found> && ...), Inner, Pack<B>>{};
    }(Inner{});
  }
}

template <class T, class Derived, class... B>
constexpr auto forgotten_among(Pack<B...> /*bases*/) {
  return (Pack<>{} | ... | forgotten_in<T, B, InheritsVirtually<Derived, B>>());
}

/// A Pack of a base that T's declaration is proved to lose, or an empty one.
template <class T>
constexpr auto forgotten_base() {
  return forgotten_among<T, T>(BasesOf<T>{});
}

template <class T>
struct CoverageOf {
  template <std::size_t I>
  static constexpr auto member = item_at<I>(Items<T>::all).member;

  template <std::size_t I>
  static constexpr abi::NamedPart member_at() {
    using Item = typename Items<T>::template At<I>;
    return {&typeid(typename Item::Class), &member<I>, sizeof(typename Item::Member)};
  }

  template <class... B, class... LeftB, std::size_t... F, std::size_t... LeftF>
  static constexpr auto collect(Pack<B...> /*bases*/, Pack<LeftB...> /*transient_bases*/,
                                std::index_sequence<F...> /*fields*/,
                                std::index_sequence<LeftF...> /*transient_members*/) {
    return std::array<abi::NamedPart,
                      sizeof...(B) + sizeof...(LeftB) + sizeof...(F) + sizeof...(LeftF)>{
        abi::NamedPart{&typeid(B), nullptr, size_as_base<B>()}...,
        abi::NamedPart{&typeid(LeftB), nullptr, size_as_base<LeftB>()}..., member_at<F>()...,
        member_at<LeftF>()...};
  }

  static constexpr auto parts = collect(NamedBases<T>{}, NamedBases<T, Role::transient_base>{},
                                        typename Items<T>::template With<Role::field>{},
                                        typename Items<T>::template With<Role::transient_member>{});
  static constexpr abi::Coverage coverage{list_of(parts), data_size_of<T>()};
};

template <class T>
constexpr const abi::Coverage* coverage_of() {
  // A class with a standard layout has all of its data members in one class.
  if constexpr (compiler_lists_bases || Found<T> || !std::is_class_v<T> || std::is_empty_v<T> ||
                (std::is_standard_layout_v<T> && names_a_member_of<T, T>())) {
    return nullptr;
  } else {
    return &CoverageOf<T>::coverage;
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
