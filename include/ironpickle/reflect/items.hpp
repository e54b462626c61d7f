// The items that IRONPICKLE_TYPE takes: `field`, `base`, `init` and the rest. They only describe a
// type. core/declaration_of.hpp and core/codec.hpp turn them into records and code.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>

#include "ironpickle/reflect/call_items.hpp"
#include "ironpickle/reflect/item_list.hpp"

IRONPICKLE_BEGIN_LOCAL

/// IRONPICKLE_TYPE specialises this with `type_name` and `items()`. It is global so that the names
/// in a declaration mean what they do where it stands, and never one of ours.
template <class T>
struct IronpickleDescription {};

/// IRONPICKLE_VIRTUALS specialises this. Each item has a `name`, and a `pointer` to the member.
template <class T>
struct IronpickleVirtuals {
  static constexpr auto items() { return std::tuple<>(); }
};

namespace ironpickle::detail {

template <class B, Role R = Role::base>
struct BaseItem {
  static constexpr Role role = R;
  using Base = B;
};

template <class Owner, class M>
struct TransientItem {
  static constexpr Role role = Role::transient_member;
  using Class = Owner;
  using Member = M;

  M Owner::* member;
};

template <std::size_t Count>
constexpr Names<Count + 1> with_name(const Names<Count>& names, const char* another) {
  Names<Count + 1> all{};
  for (std::size_t i = 0; i != Count; ++i) all[i] = names[i];
  all[Count] = another;
  return all;
}

template <class Getter, class Setter, std::size_t EarlierCount = 0>
struct PropertyItem {
  static constexpr Role role = Role::property;

  const char* name;
  Getter getter;
  Setter setter;
  Names<EarlierCount> earlier_names{};

  /// A name that it had, as a property or as a field, in data that must still load.
  constexpr auto was(const char* earlier) const {
    return PropertyItem<Getter, Setter, EarlierCount + 1>{name, getter, setter,
                                                          with_name(earlier_names, earlier)};
  }
};

template <class Owner, class M, std::size_t EarlierCount = 0>
struct FieldItem {
  static constexpr Role role = Role::field;
  using Class = Owner;
  using Member = M;

  const char* name;
  M Owner::* member;
  Names<EarlierCount> earlier_names{};

  /// A name that the field had in data that must still load.
  constexpr auto was(const char* earlier) const {
    return FieldItem<Owner, M, EarlierCount + 1>{name, member, with_name(earlier_names, earlier)};
  }
};

template <std::size_t Count>
struct ConstructFromItem {
  static constexpr Role role = Role::construct_from;
  Names<Count> names;
};

template <Role R, class V>
struct ValueItem {
  static constexpr Role role = R;
  const char* name;
  V value;
};

struct IronpickleWords : CallWords {
  template <class B>
  static constexpr BaseItem<B> base() {
    return {};
  }

  template <class Owner, class M>
  static constexpr FieldItem<Owner, M> field(const char* name, M Owner::* member) {
    return {name, member};
  }

  /// A field behind functions, which are members or take the object first. One that is named in
  /// `construct_from` needs no setter.
  template <class Getter, class Setter = std::nullptr_t>
  static constexpr PropertyItem<Getter, Setter> property(const char* name, Getter getter,
                                                         Setter setter = nullptr) {
    return {name, getter, setter};
  }

  /// A base that is left out on purpose. A load leaves it as its constructor made it.
  template <class B>
  static constexpr BaseItem<B, Role::transient_base> transient() {
    return {};
  }

  /// A member that is left out on purpose, so that `check_members` accepts it.
  template <class Owner, class M>
  static constexpr TransientItem<Owner, M> transient(M Owner::* member) {
    return {member};
  }

  /// One of an enum's values. Stored data finds it by name.
  template <class E>
  static constexpr ValueItem<Role::enumerator, E> value(const char* name, E enumerator) {
    return {name, enumerator};
  }

  /// For a class with no default constructor: a load passes these fields to its constructor.
  template <class... Name>
  static constexpr ConstructFromItem<sizeof...(Name)> construct_from(Name... fields) {
    return {{fields...}};
  }

  /// A name that the type had in data that must still load.
  static constexpr ValueItem<Role::earlier_name, bool> was(const char* name) {
    return {name, true};
  }

  /// Called with the object, once the whole graph has loaded, after the hooks of what it holds.
  /// Several run in their order here, as do several of `migrate`.
  template <class F>
  static constexpr ValueItem<Role::after_load, F> after_load(F hook) {
    return {nullptr, hook};
  }

  /// Called with the object and its `StoredFields`, when the stored schema is not today's.
  template <class F>
  static constexpr ValueItem<Role::migrate, F> migrate(F hook) {
    return {nullptr, hook};
  }

  /// Python cannot subclass this type. One that makes a declared virtual `final` must say so.
  static constexpr ValueItem<Role::sealed, bool> sealed() { return {nullptr, true}; }
};

template <class T>
using Description = ::IronpickleDescription<T>;

/// See found/members.hpp.
template <class T>
concept Found = Description<T>::is_found;

/// The items of a found class depend on whether the types of its members are declared, and one of
/// those may be the class itself. So this does not ask for them.
template <class T>
concept Described = Found<T> || requires { Description<T>::items(); };

/// A cell's class that has cereal functions is described only so that Python can use it.
template <class T>
concept Declared = Described<T> && !requires { requires Description<T>::is_stored_by_cereal; };

/// Declarations whose items have the same roles share this, so it is compiled once for all of them.
template <Role... Of>
struct RoleList {
  static constexpr bool plays(Role role, Role asked) {
    return role == asked ||
           (asked == Role::saved && (role == Role::field || role == Role::property));
  }

  template <Role R>
  static constexpr std::size_t count = (std::size_t{plays(Of, R)} + ... + 0);

  template <Role R>
  static constexpr std::array<std::size_t, count<R>> find() {
    constexpr std::array<Role, sizeof...(Of)> roles{Of...};
    std::array<std::size_t, count<R>> found{};
    for (std::size_t i = 0, next = 0; next != found.size(); ++i) {
      if (plays(roles[i], R)) found[next++] = i;
    }
    return found;
  }

  template <Role R>
  static constexpr std::array<std::size_t, count<R>> positions = find<R>();

  template <Role R, std::size_t... N>
  static auto select(std::index_sequence<N...>) -> std::index_sequence<positions<R>[N]...>;

  template <Role R>
  using With = decltype(select<R>(std::make_index_sequence<count<R>>{}));
};

template <class Positions, class... Item>
RoleList<Item::role...> roles_of(const ItemList<Positions, Item...>&);

template <Described T>
struct Items {
  static constexpr auto all = as_item_list(Description<T>::items());
  using Every = typename decltype(all)::Every;
  using Roles = decltype(roles_of(all));

  template <std::size_t I>
  using At = decltype(type_of_item<I>(all));

  template <Role R>
  static constexpr auto positions = Roles::template positions<R>;

  /// The positions of the items that have one role, as a std::index_sequence.
  template <Role R>
  using With = typename Roles::template With<R>;

  template <Role R>
  static constexpr bool has = Roles::template count<R> != 0;
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
