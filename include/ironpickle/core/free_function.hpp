// IRONPICKLE_FUNCTION. A free function is declared as the static method of a class of its own, so
// that it is registered, found by name and carried with its plugin just as a class is.
#pragma once

#include "ironpickle/core/record_of.hpp"

/// Makes a free function a member of its plugin's namespace in Python. It stands at global scope.
///
///   IRONPICKLE_FUNCTION(discount);
///   IRONPICKLE_FUNCTION(discount, "reward", arg("steps", 1));
///   IRONPICKLE_FUNCTION(area, overload<double>("radius"), overload<double, double>("w", "h"));
#define IRONPICKLE_FUNCTION(name, ...)                                                        \
  template <>                                                                                 \
  struct IRONPICKLE_LOCAL IronpickleDescription<::ironpickle::detail::FreeFunction<#name>>    \
      : ::ironpickle::detail::IronpickleWords {                                               \
    static constexpr const char* type_name = IRONPICKLE_DETAIL_FUNCTION_PREFIX #name;         \
    static constexpr auto items() {                                                           \
      return ::ironpickle::detail::function_items(                                            \
          #name, [](auto pick) -> decltype(pick(& ::name)) { return pick(&::name); },         \
          [](auto&&... given) -> decltype(::name(static_cast<decltype(given)&&>(given)...)) { \
            return ::name(static_cast<decltype(given)&&>(given)...);                          \
          } __VA_OPT__(, ) __VA_ARGS__);                                                      \
    }                                                                                         \
    static inline const bool registered =                                                     \
        ::ironpickle::detail::surely_runs(::ironpickle::abi::register_type(                   \
            ::ironpickle::detail::record_of<::ironpickle::detail::FreeFunction<#name>>(),     \
            ::ironpickle::abi::Naming::declared, type_name));                                 \
  }

#define IRONPICKLE_DETAIL_FUNCTION_PREFIX "ironpickle._function."

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <std::size_t Size>
struct FunctionName {
  // NOLINTNEXTLINE(*-avoid-c-arrays, *-explicit-constructor): a string literal converts to it.
  consteval FunctionName(const char (&name)[Size]) { std::copy_n(name, Size, text.begin()); }
  std::array<char, Size> text{};
};

template <FunctionName Name>
struct FreeFunction {};

struct PickFunction {
  template <class R, class... Args>
  constexpr auto operator()(R (*function)(Args...)) const {
    return function;
  }
};

/// `call` calls the function by its name, so C++ picks the overload and fills in its own defaults.
template <class Call, class... Args, class... Name>
constexpr auto overload_item(const char* name, Call call,
                             OverloadItem<void(Args...), Name...> item) {
  static_assert(std::is_invocable_v<Call, Args...>,
                "ironpickle: the function cannot be called with the arguments of this overload");
  using Pointer = std::invoke_result_t<Call, Args...> (*)(Args...);
  return MethodItem<Role::static_method, Pointer, Call, Name...>{name, call, item.names,
                                                                 item.given};
}

/// One overload for each shorter list of arguments that the function's own defaults allow.
template <class Call, class... Args, class... Name>
constexpr auto shorter_overloads(const char* name, Call call, Pack<Args...> /*types*/,
                                 std::tuple<Name...> names) {
  if constexpr (sizeof...(Args) == 0) {
    return std::tuple<>();
  } else {
    return [&]<std::size_t... A, std::size_t... N>(std::index_sequence<A...>,
                                                   std::index_sequence<N...>) {
      using All = std::tuple<Args...>;
      if constexpr (std::is_invocable_v<Call, std::tuple_element_t<A, All>...>) {
        const auto item =
            CallWords::overload<std::tuple_element_t<A, All>...>(std::get<N>(names)...);
        return std::tuple_cat(
            std::tuple(overload_item(name, call, item)),
            shorter_overloads(name, call, Pack<std::tuple_element_t<A, All>...>{}, item.given));
      } else {
        return std::tuple<>();
      }
    }(std::make_index_sequence<sizeof...(Args) - 1>{},
           std::make_index_sequence<std::min(sizeof...(Name), sizeof...(Args) - 1)>{});
  }
}

template <class Address, class Call, class... Part>
constexpr auto function_items(const char* name, Address address, Call call, Part... parts) {
  if constexpr ((requires { typename Part::Function; } || ...)) {
    return std::tuple(overload_item(name, call, parts)...);
  } else if constexpr (!std::is_invocable_v<Address, PickFunction>) {
    static_assert(std::is_invocable_v<Address, PickFunction>,
                  "ironpickle: this function is overloaded, or is a template. Name each signature: "
                  "IRONPICKLE_FUNCTION(f, overload<int>(), overload<double, int>())");
    return std::tuple<>();
  } else {
    const auto whole = CallWords::method(name, address(PickFunction()), parts...);
    if constexpr (decltype(whole)::has_defaults) {
      return std::tuple(whole);
    } else {
      using Types = decltype(signature_of(whole.function));
      return std::tuple_cat(
          std::tuple(whole),
          shorter_overloads(name, call, typename Types::Parameters{}, whole.given));
    }
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
