// One virtual function of an extended object: finding it in a class, and answering a call of it.
#pragma once

#include "ironpickle/core/passing.hpp"
#include "ironpickle/reflect/virtuals.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class R, bool Const, bool Noexcept, class... Args>
struct MemberTraits {
  using Result = R;
  using Types = Signature<R, Args...>;
  static constexpr bool is_const = Const;
  static constexpr bool is_noexcept = Noexcept;
};
// clang-format off
template <class Pointer> struct TraitsOf {
  static_assert(sizeof(Pointer) == 0, "ironpickle: IRONPICKLE_VIRTUALS takes member functions with no & or && qualifier");
};
template <class R, class C, class... A> struct TraitsOf<R (C::*)(A...)> : MemberTraits<R, false, false, A...> {};
template <class R, class C, class... A> struct TraitsOf<R (C::*)(A...) const> : MemberTraits<R, true, false, A...> {};
template <class R, class C, class... A> struct TraitsOf<R (C::*)(A...) noexcept> : MemberTraits<R, false, true, A...> {};
template <class R, class C, class... A> struct TraitsOf<R (C::*)(A...) const noexcept> : MemberTraits<R, true, true, A...> {};
// clang-format on

/// Picks the overload that an override would match. A derived class may have added `noexcept`, or
/// made the result more specific.
template <bool Const, class Types>
struct PickOverridden;
template <bool Const, class Declared, class... A>
struct PickOverridden<Const, Signature<Declared, A...>> {
  using Parameters = Pack<std::bool_constant<Const>, A...>;
  // clang-format off
  template <class R, class C> requires(!Const) constexpr auto operator()(R (C::*member)(A...)) const { return member; }
  template <class R, class C> requires(Const) constexpr auto operator()(R (C::*member)(A...) const) const { return member; }
  template <class R, class C> requires(!Const) constexpr auto operator()(R (C::*member)(A...) noexcept) const { return member; }
  template <class R, class C> requires(Const) constexpr auto operator()(R (C::*member)(A...) const noexcept) const { return member; }
  // clang-format on
};

template <class Item>
using TraitsOfItem = TraitsOf<std::remove_const_t<decltype(Item::pointer)>>;
template <class Item>
using PickerFor = PickOverridden<TraitsOfItem<Item>::is_const, typename TraitsOfItem<Item>::Types>;

/// False if T has made the function private, or has hidden it behind another overload.
template <class T, class Item>
concept CanOverride = HasMember<typename Item::Described, T, PickerFor<Item>>;

/// The item's function as T has it.
template <class T, class Item>
using TraitsIn = TraitsOf<decltype(Item::template Inside<T>::ironpickle_find(PickerFor<Item>()))>;

template <class Item>
struct VirtualCallee {
  static constexpr const char* name = Item::name;
  static constexpr Names<0> names{};
  static constexpr auto function() { return Item::pointer; }
};

template <class T, class Item>
constexpr bool is_pure_in();

template <class T, class Item, class Types = typename TraitsIn<T, Item>::Types>
struct Override;

template <class T, class Item, class R, class... Args>
struct Override<T, Item, Signature<R, Args...>> {
  using Result = R;
  static constexpr bool is_noexcept = TraitsIn<T, Item>::is_noexcept;

  /// A subclass of Base with this one override.
  template <class Base>
  using Over =
      typename Item::template Mixin<Override, T, Base, TraitsIn<T, Item>::is_const, Args...>;

  /// While the Python class is the one that had no override, this costs one comparison.
  template <class Self, class Native>
  [[gnu::always_inline]] static R dispatch(Self& self, abi::OverrideSlot& slot, Native native,
                                           Args&&... args) {
    if constexpr (!is_pure_in<T, Item>()) {
      const unsigned* version =
          self.ironpickle_extension.class_version.load(std::memory_order_relaxed);
      if (version != nullptr && __atomic_load_n(version, __ATOMIC_RELAXED) ==
                                    slot.absent_in.load(std::memory_order_relaxed)) [[likely]] {
        return native(self, std::forward<Args>(args)...);
      }
    }
    return ask<Self, Native>(self, slot, std::forward<Args>(args)...);
  }

 private:
  static constexpr auto parameters = passed_parameters(Pack<Args...>{});
  static constexpr abi::MethodRecord method{
      Item::name, list_of(parameters),         passed_record<typename PassedResult<R>::Recorded>(),
      nullptr,    TraitsIn<T, Item>::is_const, PassedResult<R>::refers};

  static constexpr bool result_is_writable() {
    if constexpr (IsView<R>) {
      return !std::is_const_v<typename PassedResult<R>::Shown::Owner>;
    } else {
      return passing_of<R>() == abi::Passing::reference;
    }
  }

  /// Holds the result between the library's call of `take` and the return.
  struct Returned {
    static constexpr bool is_value = !std::is_void_v<R> && !std::is_reference_v<R>;
    using Kept = std::conditional_t<is_value, std::remove_const_t<R>, std::remove_reference_t<R>*>;

    void operator()([[maybe_unused]] void* value) {
      if constexpr (std::is_reference_v<R>) {
        R referred = PassedResult<R>::give(value);
        kept = std::addressof(referred);
      } else if constexpr (is_value) {
        kept.emplace(PassedResult<std::remove_const_t<R>>::give(value));
      }
    }
    R take() {
      if constexpr (std::is_reference_v<R>) {
        return static_cast<R>(*kept.value());
      } else if constexpr (is_value) {
        return std::move(kept).value();
      }
    }

    std::optional<Kept> kept;
  };

  template <class Self, class Native>
  [[gnu::noinline]] static R ask(Self& self, abi::OverrideSlot& slot, Args... args) {
    std::tuple<PassedArgument<Args>...> held{PassedArgument<Args>(args)...};
    const auto addresses = std::apply(
        [](auto&... one) { return std::array<void*, sizeof...(Args)>{one.address()...}; }, held);
    Returned returned;
    auto take = [&](void* value) {
      std::apply([](auto&... one) { (one.give_back(), ...); }, held);
      returned(value);
    };
    const abi::Outcome outcome = abi::call_override({.object = std::addressof(self),
                                                     .extension = &self.ironpickle_extension,
                                                     .slot = &slot,
                                                     .method = &method,
                                                     .arguments = addresses.data(),
                                                     .take = abi::Callback<void*>::to(take),
                                                     .is_noexcept = is_noexcept,
                                                     .result_is_writable = result_is_writable()});
    if (outcome == abi::Outcome::returned) return returned.take();

    // After an error, a noexcept function must still give a result.
    constexpr bool has_zero = std::is_void_v<R> || std::is_default_constructible_v<R>;
    if constexpr (is_pure_in<T, Item>()) {
      if (outcome == abi::Outcome::not_overridden)
        abi::refuse_pure_call(Description<T>::type_name, Item::name, is_noexcept);
    } else {
      if (outcome == abi::Outcome::not_overridden || !has_zero)
        return Native()(self, std::forward<Args>(args)...);
    }
    if constexpr (has_zero) {
      return R();
    } else {
      std::terminate();
    }
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
