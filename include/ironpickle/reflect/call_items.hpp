// The items that describe what can be called: `init`, `method` and `overload`. Each takes the names
// of its parameters, where `arg("name", value)` is a name with a default.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>

#include "ironpickle/reflect/role.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class V>
struct NameWithDefault {
  const char* name;
  V value;
};

constexpr const char* name_in(const char* name) { return name; }
template <class V>
constexpr const char* name_in(const NameWithDefault<V>& parameter) {
  return parameter.name;
}

/// `Types` is the function type `void(Args...)`. `given` has the names as they were written.
template <class Types, class... Name>
struct InitItem {
  static constexpr Role role = Role::init;
  using Function = Types*;
  static constexpr bool has_defaults = (!std::is_convertible_v<Name, const char*> || ...);

  Names<sizeof...(Name)> names;
  std::tuple<Name...> given;
};

/// `Pointer` is the type of a pointer to a function that has the signature.
template <Role R, class Pointer, class F, class... Name>
struct MethodItem {
  static constexpr Role role = R;
  using Function = Pointer;
  static constexpr bool has_defaults = (!std::is_convertible_v<Name, const char*> || ...);

  const char* name;
  F function;
  Names<sizeof...(Name)> names;
  std::tuple<Name...> given;
};

template <class Types, class... Name>
struct OverloadItem : InitItem<Types, Name...> {};

struct CallWords {
  /// A parameter's name with its default: a constant, or a lambda that returns the value.
  template <class V>
  static constexpr NameWithDefault<V> arg(const char* name, V value) {
    return {name, value};
  }

  /// A constructor for `create` and for Python, with the names of all its parameters or of none.
  template <class... Args, class... Name>
  static constexpr InitItem<void(Args...), Name...> init(Name... names) {
    static_assert(sizeof...(Name) == 0 || sizeof...(Name) == sizeof...(Args),
                  "ironpickle: init<...>() takes one name for each parameter, or none");
    return {{name_in(names)...}, {names...}};
  }

  /// A member function for Python, which may be static, with the names of its first parameters.
  template <class F, class... Name>
  static constexpr auto method(const char* name, F function, Name... names) {
    constexpr Role role = std::is_member_function_pointer_v<F> ? Role::method : Role::static_method;
    return MethodItem<role, F, F, Name...>{name, function, {name_in(names)...}, {names...}};
  }

  /// For IRONPICKLE_FUNCTION: the overload that takes these arguments.
  template <class... Args, class... Name>
  static constexpr OverloadItem<void(Args...), Name...> overload(Name... names) {
    return {{{name_in(names)...}, {names...}}};
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
