// Makes a Function from code and bound arguments.
#pragma once

#include "ironpickle/core/record_of.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <auto Function>
struct FunctionConstant {
  template <class... Args>
  decltype(auto) operator()(Args&&... args) const {
    return Function(std::forward<Args>(args)...);
  }
};

/// The code is part of the type, so only the bound arguments are saved.
template <class Code, class Bound, class R, class... Args>
struct Closure final : abi::Callable {
  Closure() = default;
  explicit Closure(Bound values) : bound(std::move(values)) {}

  const abi::TypeRecord* function_type() const override {
    return &record_of<Function<R(Args...)>>();
  }

  void call(const abi::TypeRecord& /*function*/, void* const* arguments,
            void* result_memory) const override {
    call_with<Args...>(
        [&](Args&&... args) -> R {
          return std::apply(
              [&](const auto&... values) -> R {
                return Code{}(values..., std::forward<Args>(args)...);
              },
              bound);
        },
        arguments, result_memory);
  }

  Bound bound;
};

}  // namespace ironpickle::detail

template <class Code, class Bound, class R, class... Args>
struct IronpickleDescription<ironpickle::detail::Closure<Code, Bound, R, Args...>>
    : ironpickle::detail::IronpickleWords {
  using Self = ironpickle::detail::Closure<Code, Bound, R, Args...>;

  static constexpr const char* type_name = "closure";
  static constexpr auto items() {
    // A closure that exists before its arguments do can be part of a cycle.
    if constexpr (ironpickle::detail::has_blank<Bound>()) {
      return std::make_tuple(transient<ironpickle::abi::Callable>(), field("bound", &Self::bound));
    } else {
      return std::make_tuple(transient<ironpickle::abi::Callable>(), field("bound", &Self::bound),
                             construct_from("bound"));
    }
  }
  static inline const bool registered = ironpickle::abi::register_type(
      ironpickle::detail::record_of<Self>(), ironpickle::abi::Naming::closure, nullptr);
};

namespace ironpickle::detail {

template <class Code, class R, class... Parameter, class... Value>
auto make_closure(Signature<R, Parameter...> /*code*/, Value&&... values) {
  constexpr std::size_t bound_count = sizeof...(Value);
  static_assert(bound_count <= sizeof...(Parameter),
                "ironpickle: more bound arguments than parameters");
  using All = std::tuple<Parameter...>;
  return [&]<std::size_t... B, std::size_t... A>(std::index_sequence<B...>,
                                                 std::index_sequence<A...>) {
    using Bound = std::tuple<std::remove_cvref_t<std::tuple_element_t<B, All>>...>;
    static_assert(storable<Bound>(), "ironpickle cannot save the type of a bound argument");
    using Result = std::remove_cvref_t<R>;
    using Made = Closure<Code, Bound, Result, std::tuple_element_t<bound_count + A, All>...>;
    static_cast<void>(Description<Made>::registered);
    return Function<Result(std::tuple_element_t<bound_count + A, All>...)>(
        std::make_shared<Made>(Bound(std::forward<Value>(values)...)));
  }(std::make_index_sequence<bound_count>{},
         std::make_index_sequence<sizeof...(Parameter) - bound_count>{});
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

namespace ironpickle {

/// A lambda that captures nothing, with values for its first parameters.
///
/// The values are saved. The code travels with its plugin; code in an executable loads only in the
/// same build of that executable.
template <class Lambda, class... Value>
IRONPICKLE_LOCAL auto closure(Lambda /*code*/, Value&&... values) {
  if constexpr (!std::is_class_v<Lambda>) {
    static_assert(std::is_class_v<Lambda>,
                  "ironpickle: for a function, write closure<&function>(arguments...)");
  } else if constexpr (!std::is_empty_v<Lambda> || !std::is_default_constructible_v<Lambda>) {
    static_assert(
        !std::is_class_v<Lambda>,
        "ironpickle cannot save a capture. Make it the lambda's first parameter, and bind it: "
        "closure([](float k, float x) { return k * x; }, k)");
  } else if constexpr (!requires { &Lambda::operator(); }) {
    static_assert(!std::is_class_v<Lambda>,
                  "ironpickle: give the lambda's parameters types other than auto");
  } else {
    return detail::make_closure<Lambda>(decltype(detail::signature_of(&Lambda::operator())){},
                                        std::forward<Value>(values)...);
  }
}

/// The same for a function: `closure<&scale>(2.0f)`.
template <auto Code, class... Value>
IRONPICKLE_LOCAL auto closure(Value&&... values) {
  return detail::make_closure<detail::FunctionConstant<Code>>(
      decltype(detail::signature_of(Code)){}, std::forward<Value>(values)...);
}

}  // namespace ironpickle
