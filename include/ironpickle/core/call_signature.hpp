// Describes the parameters of a function, and calls it with arguments whose types were erased.
#pragma once

#include "ironpickle/core/kinds.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T, std::size_t N>
constexpr abi::List<T> list_of(const std::array<T, N>& items) {
  return {items.data(), N};
}

/// Stands for a Function's parameter or result that has no stored form.
struct Unstorable {};

template <class T>
constexpr abi::RecordOf record_or_none() {
  if constexpr (std::is_void_v<T>) {
    return record_of<void>;
  } else if constexpr (storable<Stored<T>>()) {
    return record_of<Stored<T>>;
  } else {
    return record_of<Unstorable>;
  }
}

template <class A>
constexpr abi::Passing passing_of() {
  if (!std::is_lvalue_reference_v<A>) return abi::Passing::value;
  return std::is_const_v<std::remove_reference_t<A>> ? abi::Passing::const_reference
                                                     : abi::Passing::reference;
}

/// Of a Function. passing.hpp has those of methods and constructors.
template <class... Args>
constexpr auto parameters_of(Pack<Args...> /*types*/) {
  return std::array<abi::Parameter, sizeof...(Args)>{
      abi::Parameter{nullptr, record_or_none<std::remove_cvref_t<Args>>(), passing_of<Args>()}...};
}

/// Calls `function` with the arguments, and constructs its result, if any, in `memory`.
template <class... Args, class F>
void call_with(F function, [[maybe_unused]] void* const* arguments,
               [[maybe_unused]] void* memory = nullptr) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    using Result = std::remove_cvref_t<std::invoke_result_t<F, Args...>>;
    if constexpr (std::is_void_v<Result>) {
      function(static_cast<Args&&>(*static_cast<std::remove_cvref_t<Args>*>(arguments[I]))...);
    } else {
      ::new (memory) Result(
          function(static_cast<Args&&>(*static_cast<std::remove_cvref_t<Args>*>(arguments[I]))...));
    }
  }(std::index_sequence_for<Args...>{});
}

template <class R, class... Args>
struct Signature {
  using Result = R;
  using Parameters = Pack<Args...>;
};
// clang-format off
template <class R, class... A> Signature<R, A...> signature_of(R (*)(A...));
template <class R, class C, class... A> Signature<R, A...> signature_of(R (C::*)(A...));
template <class R, class C, class... A> Signature<R, A...> signature_of(R (C::*)(A...) const);
// clang-format on

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
