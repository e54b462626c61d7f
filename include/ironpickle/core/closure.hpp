// Makes a Function from code and bound arguments.
#pragma once

#include <functional>

#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/error.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <auto Function>
struct FunctionConstant {
  template <class... Args>
  decltype(auto) operator()(Args&&... args) const {
    return Function(std::forward<Args>(args)...);
  }
};

template <auto Member>
struct MemberConstant {
  template <class Object, class... Args>
  decltype(auto) operator()(Object&& object, Args&&... args) const {
    if constexpr (Pointer<std::remove_cvref_t<Object>>) {
      if (!object) throw Error("this closure's object is null. Bind a pointer that has one.");
    }
    return std::invoke(Member, std::forward<Object>(object), std::forward<Args>(args)...);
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
      return ironpickle::detail::list_items(transient<ironpickle::abi::Callable>(),
                                            field("bound", &Self::bound));
    } else {
      return ironpickle::detail::list_items(transient<ironpickle::abi::Callable>(),
                                            field("bound", &Self::bound), construct_from("bound"));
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

template <class Member, class Class>
Class* class_of(Member Class::*);

/// With nothing bound, the object is the closure's first parameter.
template <auto Member, class R, class... Parameter>
auto make_member_closure(Signature<R, Parameter...> /*code*/) {
  using Class = std::remove_pointer_t<decltype(class_of(Member))>;
  using Object =
      std::conditional_t<std::is_invocable_v<decltype(Member), const Class&, Parameter...>,
                         const Class&, Class&>;
  return make_closure<MemberConstant<Member>>(Signature<R, Object, Parameter...>{});
}

template <auto Member, class R, class... Parameter, class Object, class... Value>
auto make_member_closure(Signature<R, Parameter...> /*code*/, Object&& object, Value&&... values) {
  using Held = std::remove_cvref_t<Object>;
  constexpr bool is_usable =
      storable<Held>() && std::is_invocable_v<decltype(Member), const Held&, Parameter...>;
  static_assert(is_usable,
                "ironpickle: bind a shared_ptr to the object, such as shared_from_this(), and "
                "declare its type. Only a const member function can take the object by value");
  if constexpr (is_usable) {
    return make_closure<MemberConstant<Member>>(Signature<R, Held, Parameter...>{},
                                                std::forward<Object>(object),
                                                std::forward<Value>(values)...);
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

namespace ironpickle {

/// Makes a Function from a lambda that captures nothing, and values for its first parameters.
///
/// The values are saved. The code travels with its plugin; code in an executable loads only in the
/// same build of that executable.
template <class Lambda, class... Value>
IRONPICKLE_LOCAL auto closure(Lambda /*code*/, Value&&... values) {
  if constexpr (!std::is_class_v<Lambda>) {
    static_assert(
        std::is_class_v<Lambda>,
        "ironpickle: for a function or a member function, write closure<&function>(arguments...)");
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

/// The same for a function: `closure<&scale>(2.0f)`. The first parameter of a member function is
/// its object: `closure<&Counter::add>(shared_counter)`.
template <auto Code, class... Value>
IRONPICKLE_LOCAL auto closure(Value&&... values) {
  constexpr decltype(detail::signature_of(Code)) signature{};
  if constexpr (std::is_member_function_pointer_v<decltype(Code)>) {
    return detail::make_member_closure<Code>(signature, std::forward<Value>(values)...);
  } else {
    return detail::make_closure<detail::FunctionConstant<Code>>(signature,
                                                                std::forward<Value>(values)...);
  }
}

}  // namespace ironpickle
