// The bases, data members and enumerators that reflection finds, as items.
#pragma once

#include "ironpickle/found/members.hpp"
#include "ironpickle/found/reflection_scope.hpp"

IRONPICKLE_BEGIN_LOCAL
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
namespace ironpickle::detail::reflection {

consteval const char* type_in_errors(info part) {
  const std::string type(display_string_of(type_of(part)));
  return std::define_static_string(is_bit_field(part) ? type + " (a bit-field)" : type);
}

/// An anonymous union goes by its first member.
consteval const char* name_in_errors(info member) {
  if (has_identifier(member)) return std::define_static_string(identifier_of(member));
  const Entities inner = nonstatic_data_members_of(type_of(member), all_access);
  return inner.empty() ? "" : name_in_errors(inner.front());
}

template <class T, info Member>
consteval auto make_member_item() {
  using M = [:type_of(Member):];
  constexpr bool has_pointer =
      has_identifier(Member) && !is_bit_field(Member) && !std::is_reference_v<M>;
  if constexpr (is_transient(Member) && has_pointer) {
    return IronpickleWords::transient(&[:Member:]);
  } else if constexpr (is_transient(Member)) {
    return NoItem{};
  } else if constexpr (has_pointer) {
    return found_member(stored_name(Member), type_in_errors(Member), &[:Member:]);
  } else if constexpr (is_bit_field(Member) && !std::is_const_v<M> && sizeof(M) <= 8) {
    return found_bit_field<T>(
        stored_name(Member), [](const T& object) -> Stored<M> { return object.[:Member:]; },
        [](T& object, Stored<M> value) { object.[:Member:] = value; });
  } else {
    return unsaved_member(name_in_errors(Member), type_in_errors(Member));
  }
}

template <class T, info Base>
consteval auto make_base_item() {
  using B = [:type_of(Base):];
  if constexpr (is_transient(Base)) {
    return IronpickleWords::transient<B>();
  } else {
    return found_base<T, B>(std::define_static_string(own_name(type_of(Base))),
                            type_in_errors(Base));
  }
}

template <class T, info Part>
inline constexpr auto part_item = [] {
  if constexpr (std::is_enum_v<T>) {
    return IronpickleWords::value(stored_name(Part), [:Part:]);
  } else if constexpr (is_base(Part)) {
    return make_base_item<T, Part>();
  } else {
    return make_member_item<T, Part>();
  }
}();

consteval info item_of(info type, info part) {
  return instance_of(^^part_item, type, reflect_constant(part));
}

template <class Item>
inline constexpr Role role_of_item = Item::role;

consteval Role role_of(info type, info part) {
  return extract<Role>(instance_of(^^role_of_item, type_of(item_of(type, part))));
}

consteval Entities part_items(info type) {
  Entities items;
  for (const info part :
       is_enum_type(type) ? enumerators_of(type) : subobjects_of(type, all_access))
    items.push_back(item_of(type, part));
  return items;
}

}  // namespace ironpickle::detail::reflection
IRONPICKLE_END_LOCAL
