// Items for the members and bases of a *found* class: one that nobody has declared, and whose parts
// come from a cell's source or from C++26 reflection.
//
// Nobody has chosen those parts, so a part that cannot be saved must not stop the build. Nor may it
// be dropped. It becomes an `unsaved` item: the class works, and a save refuses it by that name.
//
// A found type's description has `is_found = true` beside `type_name` and `items()`.
#pragma once

#include "ironpickle/adapters/standard.hpp"
#include "ironpickle/core/record_of.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

struct NoItem {
  static constexpr Role role = Role::none;
};

struct UnsavedItem {
  static constexpr Role role = Role::unsaved;
  abi::Unsaved part;
};

constexpr UnsavedItem unsaved_member(const char* name, const char* type) {
  return {{abi::Unsaved::member, name, type}};
}

/// Whether a member has nothing that a copy could take over, as a mutex has not.
template <class M>
constexpr bool is_made_anew() {
  using One = std::remove_cv_t<std::remove_all_extents_t<M>>;
  if constexpr (StandardStateless<One>) {
    return true;
  } else if constexpr (std::is_class_v<One>) {
    return std::is_empty_v<One> && !storable<One>();
  } else {
    return false;
  }
}

/// `type` is the member's type as the user wrote it.
template <class Owner, class M>
constexpr auto found_member(const char* name, const char* type, M Owner::* member) {
  if constexpr (std::is_function_v<M>) {
    return NoItem{};
  } else if constexpr (is_made_anew<M>()) {
    return IronpickleWords::transient(member);
  } else if constexpr (storable<Stored<M>>()) {
    return IronpickleWords::field(name, member);
  } else {
    return unsaved_member(name, type);
  }
}

/// `get` and `set` are lambdas that capture nothing, and take the object first.
template <class T, class Get, class Set>
constexpr auto found_bit_field(const char* name, Get get, Set /*set*/) {
  using Value = std::invoke_result_t<Get, const T&>;
  return IronpickleWords::property(name, get, [](T& object, Value value) {
    const Value before = Get()(object);
    Set()(object, value);
    if (Get()(object) == value) return;
    Set()(object, before);
    throw Error("the value does not fit in this bit-field");
  });
}

/// A base such as a vector has no declaration, and is stored as a field with the name `name`.
template <class T, class B>
constexpr auto found_base(const char* name, const char* type) {
  constexpr bool is_interface = std::is_polymorphic_v<B> && sizeof(B) == sizeof(void*);
  if constexpr (Declared<B> || (Described<B> && !Declared<T>)) {
    return IronpickleWords::base<B>();
  } else if constexpr (std::is_empty_v<B> || is_interface || is_shared_from_this<B>) {
    return IronpickleWords::transient<B>();
  } else if constexpr (storable<B>() && !std::is_polymorphic_v<B> && std::is_move_assignable_v<B>) {
    return IronpickleWords::property(
        name, [](const T& object) -> const B& { return *PointerTo<const B>(&object); },
        [](T& object, B&& value) { *PointerTo<B>(&object) = std::move(value); });
  } else {
    return UnsavedItem{{abi::Unsaved::base, name, type}};
  }
}

template <class T>
bool add_to_registry() {
  if constexpr (requires { cereal::detail::binding_name<T>::name(); }) {
    return abi::register_type(record_of<T>(), abi::Naming::declared,
                              cereal::detail::binding_name<T>::name());
  } else {
    return abi::register_instance(record_of<T>());
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
