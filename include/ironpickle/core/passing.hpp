// How the arguments and the result of a call cross between compiled code and the library.
//
// Most cross as they are, by their address. A view (a string_view, a span or a C string) crosses as
// a copy of what it shows, which has a record. A type that cannot be saved, such as a raw pointer
// or a host's context, gets an opaque record, which only tells it from other types.
#pragma once

#include <span>
#include <string_view>

#include "ironpickle/core/call_signature.hpp"
#include "ironpickle/reflect/call_records.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
constexpr abi::RecordOf passed_record();

template <class T>
struct Opaque {
  static constexpr abi::TypeRecord make() {
    if constexpr (Complete<T>) {
      return {.flags = std::is_polymorphic_v<T> ? abi::flag::polymorphic : std::uint16_t{0},
              .size = sizeof(T),
              .alignment = alignof(T),
              .cpp_type = &typeid(T)};
    } else {
      return {.size = 1, .cpp_type = &typeid(T*)};
    }
  }
};
template <class T>
struct Opaque<T*> {
  static constexpr std::array<abi::RecordOf, 1> parts{passed_record<std::remove_cv_t<T>>()};
  static constexpr abi::TypeRecord make() {
    return {.size = sizeof(void*),
            .alignment = alignof(void*),
            .cpp_type = &typeid(std::remove_cv_t<T>*),
            .parts = list_of(parts),
            .extent = std::is_const_v<T>,
            .construct = [](void* memory) { ::new (memory) T*(); },
            .destroy = [](void* /*pointer*/) {}};
  }
};

template <class T>
const abi::TypeRecord& opaque_record() {
  static constinit abi::TypeRecord record = Opaque<T>::make();
  return record;
}

template <class T>
constexpr abi::RecordOf passed_record() {
  if constexpr (std::is_void_v<T>) {
    return record_of<void>;
  } else if constexpr (!Complete<T> || std::is_pointer_v<T>) {
    return opaque_record<T>;
  } else if constexpr (storable<Stored<T>>()) {
    return record_of<Stored<T>>;
  } else {
    return opaque_record<T>;
  }
}

/// The trait does not tell whether a copy compiles, so this also looks at what is declared.
template <class T>
constexpr bool can_copy() {
  if constexpr (storable<T>()) {
    return std::is_copy_constructible_v<T> && !holds_kind<T, 5, Kind::unique, Kind::none>();
  } else {
    return false;
  }
}

template <class Held>
abi::Given as_given(std::remove_reference_t<Held>& value) {
  using T = std::remove_cvref_t<Held>;
  abi::Given given{&passed_record<T>()(), const_cast<T*>(std::addressof(value)), passing_of<Held>(),
                   nullptr};
  if constexpr (std::is_reference_v<Held> && Complete<T>) {
    if constexpr (std::is_pointer_v<T> || can_copy<T>()) {
      given.copy = [](void* memory, const void* source) {
        ::new (memory) T(*static_cast<const T*>(source));
      };
    }
  }
  return given;
}

/// `Owner` is const, unless the callee may write through the view: then there is a `copy_back`.
template <class V>
struct View {};
template <class C>
struct View<std::basic_string_view<C>> {
  using Owner = const std::basic_string<C>;
  static std::basic_string<C> own(std::basic_string_view<C> text) {
    return {text.begin(), text.end()};
  }
  static std::basic_string_view<C> show(Owner& text) { return text; }
};
template <std::same_as<char> C>
struct View<const C*> {
  using Owner = const std::optional<std::basic_string<C>>;
  static std::remove_const_t<Owner> own(const C* text) {
    if (text == nullptr) return std::nullopt;
    return text;
  }
  static const C* show(Owner& text) { return text ? text->c_str() : nullptr; }
};
template <class E>
  requires(std::is_arithmetic_v<E> && !std::is_same_v<std::remove_const_t<E>, bool>)
struct View<std::span<E>> {
  using Elements = std::vector<std::remove_const_t<E>>;
  using Owner = std::conditional_t<std::is_const_v<E>, const Elements, Elements>;
  static Elements own(std::span<E> view) { return {view.begin(), view.end()}; }
  static std::span<E> show(Owner& elements) { return elements; }
  static void copy_back(const Elements& elements, std::span<E> view) {
    if (elements.size() != view.size()) abi::throw_resized_view(view.size(), elements.size());
    std::copy(elements.begin(), elements.end(), view.begin());
  }
};

template <class A>
concept IsView = requires { typename View<std::remove_cvref_t<A>>::Owner; } &&
                 passing_of<A>() != abi::Passing::reference;

/// An argument for a parameter of the type A.
template <class A>
class PassedArgument {
 public:
  /// The parameter as its record has it.
  using Recorded = A;

  static A&& at(void* address) {
    return static_cast<A&&>(*static_cast<std::remove_cvref_t<A>*>(address));
  }

  explicit PassedArgument(std::remove_reference_t<A>& value) : value_(std::addressof(value)) {}
  void* address() { return const_cast<std::remove_cvref_t<A>*>(value_); }
  void give_back() {}

 private:
  std::remove_reference_t<A>* value_;
};

template <IsView A>
class PassedArgument<A> {
  using V = std::remove_cvref_t<A>;
  using Owner = typename View<V>::Owner;

 public:
  using Recorded = Owner&;

  static V at(void* address) { return View<V>::show(*static_cast<Owner*>(address)); }

  explicit PassedArgument(const V& view) : view_(view), copy_(View<V>::own(view)) {
    if constexpr (!std::is_const_v<Owner>) before_ = copy_;
  }
  void* address() { return &copy_; }

  /// An unchanged copy would undo the changes that reached the original by another way.
  void give_back() {
    if constexpr (!std::is_const_v<Owner>) {
      const auto bytes = [](const Owner& all) {
        return std::as_bytes(std::span(all.data(), static_cast<std::size_t>(all.size())));
      };
      if (!std::ranges::equal(bytes(copy_), bytes(before_))) View<V>::copy_back(copy_, view_);
    }
  }

 private:
  V view_;
  std::remove_const_t<Owner> copy_;
  std::remove_const_t<Owner> before_{};
};

/// A reference crosses as a copy, unless that would slice or cannot be made.
template <class R>
constexpr bool crosses_by_address() {
  using T = std::remove_cvref_t<R>;
  if constexpr (!std::is_lvalue_reference_v<R> || IsView<R>) {
    return false;
  } else if constexpr (!Complete<T>) {
    return true;
  } else {
    return std::is_polymorphic_v<T> || !can_copy<T>();
  }
}

/// A result of the type R. `record` gives what the library gets, and `give` turns that into an R.
template <class R>
struct PassedResult {
  using Recorded = std::remove_cvref_t<R>;
  static constexpr bool refers = std::is_reference_v<R>;

  template <class Call>
  static void record(Call call, [[maybe_unused]] void* memory) {
    if constexpr (std::is_void_v<R>) {
      call();
    } else {
      ::new (memory) Recorded(call());
    }
  }
  static R give(void* value) { return static_cast<R&&>(*static_cast<Recorded*>(value)); }
};
template <IsView R>
struct PassedResult<R> {
  using Shown = View<std::remove_cvref_t<R>>;
  using Recorded = std::remove_const_t<typename Shown::Owner>;
  static constexpr bool refers = true;

  template <class Call>
  static void record(Call call, void* memory) {
    ::new (memory) Recorded(Shown::own(call()));
  }
  static R give(void* value) { return Shown::show(*static_cast<Recorded*>(value)); }
};
template <class R>
  requires(crosses_by_address<R>())
struct PassedResult<R> {
  using Recorded = std::remove_reference_t<R>*;
  static constexpr bool refers = true;

  template <class Call>
  static void record(Call call, void* memory) {
    ::new (memory) Recorded(std::addressof(call()));
  }
  static R give(void* value) { return **static_cast<Recorded*>(value); }
};

template <class... Args, std::size_t N = 0>
constexpr auto passed_parameters(Pack<Args...> /*types*/, const Names<N>& names = {}) {
  static_assert(N <= sizeof...(Args), "ironpickle: there are more names than parameters");
  std::array<abi::Parameter, sizeof...(Args)> parameters{abi::Parameter{
      nullptr, passed_record<std::remove_cvref_t<typename PassedArgument<Args>::Recorded>>(),
      passing_of<typename PassedArgument<Args>::Recorded>()}...};
  for (std::size_t i = 0; i != N; ++i) parameters[i].name = names[i];
  return parameters;
}

/// Calls `function` with the arguments at these addresses.
template <class... Args, class F>
decltype(auto) pass_to(F function, [[maybe_unused]] void* const* arguments) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
    return function(PassedArgument<Args>::at(arguments[I])...);
  }(std::index_sequence_for<Args...>{});
}

template <class F>
concept TakesObject = F::takes_object;

/// The `call` of a MethodRecord. `Callee::function()` is a member pointer, or any other callable.
/// One that has a member `takes_object` gets the object first.
template <class T, class Callee, class R, class... Args>
void call_method([[maybe_unused]] void* object, [[maybe_unused]] void* const* arguments,
                 void* result) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    PassedResult<R>::record(
        [&]() -> R {
          constexpr auto function = Callee::function();
          if constexpr (std::is_member_function_pointer_v<decltype(function)>) {
            return (static_cast<T*>(object)->*function)(PassedArgument<Args>::at(arguments[I])...);
          } else if constexpr (TakesObject<decltype(Callee::function())>) {
            return function(*static_cast<T*>(object), PassedArgument<Args>::at(arguments[I])...);
          } else {
            return function(PassedArgument<Args>::at(arguments[I])...);
          }
        },
        result);
  }(std::index_sequence_for<Args...>{});
}

/// The record of a method of T. `Callee` also has its `name` and its parameters' `names`.
template <class T, class Callee, class Types>
struct MethodOf;
template <class T, class Callee, class R, class... Args>
struct MethodOf<T, Callee, Signature<R, Args...>> {
  static constexpr auto parameters = passed_parameters(Pack<Args...>{}, Callee::names);
  static constexpr abi::MethodRecord record{
      Callee::name,
      list_of(parameters),
      passed_record<typename PassedResult<R>::Recorded>(),
      call_method<T, Callee, R, Args...>,
      std::is_invocable_v<decltype(Callee::function()), const T&, Args...>,
      PassedResult<R>::refers};
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
