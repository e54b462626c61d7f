// Items for the constructors, methods and functions that are found in a cell's source.
//
// The parser knows only their names and the text of their parameters, which comes here as a
// function type such as `void(int count, const Shape& shape)`. Each is called by its name, through
// a lambda, so the compiler picks the overload and knows the result. One that it cannot call gives
// no item.
#pragma once

#include "ironpickle/core/free_function.hpp"
#include "ironpickle/found/members.hpp"

/// A lambda that calls `function`. For a method that is `ip_self.name`.
#define IRONPICKLE_DETAIL_CALLER(function)                                                       \
  []([[maybe_unused]] auto& ip_self,                                                             \
     auto&&... ip_given) -> decltype(function(static_cast<decltype(ip_given)&&>(ip_given)...)) { \
    return function(static_cast<decltype(ip_given)&&>(ip_given)...);                             \
  }

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// A compiler's error shows `Line`, by which the one function that does not compile is left out.
template <int Line, class Self, class Call>
struct FoundCall {
  static constexpr bool takes_object = true;

  /// `return *this` gives an address, for which Python gets the object itself, and not a copy.
  template <class Object, class... Args>
    requires std::is_convertible_v<Object&, Self&>
  decltype(auto) operator()(Object&& object, Args&&... args) const {
    Self& self = object;
    if constexpr (std::is_same_v<std::invoke_result_t<Call, Self&, Args...>, Self&> &&
                  !std::is_polymorphic_v<Self>) {
      return std::addressof(Call()(self, std::forward<Args>(args)...));
    } else {
      return Call()(self, std::forward<Args>(args)...);
    }
  }
};
template <int Line, class Call>
struct FoundCall<Line, void, Call> {
  template <class... Args>
    requires std::is_invocable_v<Call, FoundCall&, Args...>
  decltype(auto) operator()(Args&&... args) const {
    return Call()(*this, std::forward<Args>(args)...);
  }
};

/// Picks one overload of a virtual function for IRONPICKLE_DETAIL_ENTRY.
template <bool Const, class Parameters>
struct Taking {};
template <bool Const, class... Args>
struct Pick<Taking<Const, void(Args...)>> : PickOverridden<Const, Signature<void, Args...>> {};

template <class Entry, class T>
constexpr auto virtual_if_any() {
  if constexpr (requires { requires HasMember<Entry, T, typename Entry::Picker>; }) {
    return std::tuple<VirtualItem<Entry, T>>();
  } else {
    return std::tuple<>();
  }
}

template <class Parameter>
struct Defaulted;
template <class A>
struct Defaulted<void(A)> {
  using Value = std::remove_cvref_t<A>;

  /// Whether the library can make the default, and pass that. A reference to a variable, or to an
  /// object whose class may be a derived one, must be the original.
  static constexpr bool is_made() {
    if constexpr (passing_of<A>() == abi::Passing::reference || !Complete<Value>) {
      return false;
    } else {
      return IsView<A> || std::is_pointer_v<Value> ||
             (!std::is_polymorphic_v<Value> && std::is_move_constructible_v<Value> &&
              storable<Value>());
    }
  }
};

struct FoundCalls {
  /// `value` takes a std::type_identity, and returns the default as that type.
  template <class Parameter, class Make>
  static constexpr auto arg(const char* name, Make /*value*/) {
    if constexpr (Defaulted<Parameter>::is_made()) {
      return CallWords::arg(
          name, [] { return Make()(std::type_identity<typename Defaulted<Parameter>::Value>()); });
    } else {
      return name;
    }
  }

  /// `shorter` stops before the parameter, and so leaves its default to the compiler.
  template <class Parameter, class Item>
  static constexpr auto unless_made(Item shorter) {
    if constexpr (Defaulted<Parameter>::is_made()) {
      return NoItem{};
    } else {
      return shorter;
    }
  }

  template <class... Args, class... Name>
  static constexpr auto init(void (* /*parameters*/)(Args...), Name... names) {
    return CallWords::init<Args...>(names...);
  }

  /// Python makes any other aggregate by default, and then assigns its fields.
  template <class T, class... Member, class... Name>
  static constexpr auto init_aggregate(Name... names) {
    if constexpr (std::is_aggregate_v<T> && !Constructible<T> && Constructible<T, Member...>) {
      return CallWords::init<std::remove_const_t<Member>...>(names...);
    } else {
      return NoItem{};
    }
  }

  /// `Self` is void for a static method or a free function.
  template <int Line, class Self, class... Args, class Call, class... Name>
  static constexpr auto method(const char* name, Call /*call*/, void (* /*parameters*/)(Args...),
                               Name... names) {
    using Made = FoundCall<Line, Self, Call>;
    using First = std::add_lvalue_reference_t<std::conditional_t<std::is_void_v<Self>, Made, Self>>;
    if constexpr (!(Complete<std::conditional_t<std::is_reference_v<Args>, int, Args>> && ...) ||
                  !std::is_invocable_v<Call, First, Args...>) {
      return NoItem{};
    } else if constexpr (std::is_void_v<Self>) {
      using Result = std::invoke_result_t<Made, Args...>;
      return MethodItem<Role::static_method, Result (*)(Args...), Made, Name...>{
          name, {}, {name_in(names)...}, {names...}};
    } else {
      using Result = std::invoke_result_t<Made, First, Args...>;
      return MethodItem<Role::method, Result (*)(Args...), Made, Name...>{
          name, {}, {name_in(names)...}, {names...}};
    }
  }

  template <class T, class... Entry>
  static constexpr auto virtuals() {
    return std::tuple_cat(virtual_if_any<Entry, T>()...);
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
