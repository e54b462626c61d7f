// Lets a Python class derive from a C++ interface, with no trampoline written by the user.
//
//   class Maze(plugin.Env):
//       def step(self, action): ...
//
// C++ code that holds a Maze as an Env must reach that Python method. So the C++ object behind it
// is not an Env but an Extended<Env>, a subclass that is generated for each class with declared
// virtuals. It is a chain of mixins on Env, of which each overrides one function: see override.hpp.
// Such an object is called "extended".
//
// An Extended<T> begins with its T, and is saved and loaded with T's record and schema.
#pragma once

#include "ironpickle/core/layer.hpp"
#include "ironpickle/core/override.hpp"
#include "ironpickle/core/value_calls.hpp"

IRONPICKLE_VIRTUALS(ironpickle::Layer, forward);

namespace ironpickle::abi {
[[noreturn]] IRONPICKLE_API void throw_not_constructible(const char* type_name);
}

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class A, class B>
constexpr bool are_one_function() {
  return std::string_view(A::name) == B::name &&
         std::is_same_v<typename PickerFor<A>::Parameters, typename PickerFor<B>::Parameters>;
}

template <class... Kept>
constexpr auto merged(Pack<Kept...> kept, Pack<> /*more*/) {
  return kept;
}
template <class... Kept, class Next, class... Rest>
constexpr auto merged(Pack<Kept...> /*kept*/, Pack<Next, Rest...> /*more*/) {
  using With = std::conditional_t<(are_one_function<Kept, Next>() || ...), Pack<Kept...>,
                                  Pack<Kept..., Next>>;
  return merged(With{}, Pack<Rest...>{});
}

template <class... Item>
Pack<Item...> as_pack(std::tuple<Item...>);
template <class T>
using OwnVirtuals = decltype(as_pack(IronpickleVirtuals<T>::items()));

template <class T>
constexpr auto all_virtuals();

template <class T, class Found>
constexpr auto with_inherited(Found found, std::index_sequence<> /*bases*/) {
  return found;
}
template <class T, class Found, std::size_t B, std::size_t... Rest>
constexpr auto with_inherited(Found found, std::index_sequence<B, Rest...> /*bases*/) {
  return with_inherited<T>(merged(found, all_virtuals<typename Items<T>::template At<B>::Base>()),
                           std::index_sequence<Rest...>{});
}

/// The items of T and of its declared bases, with each function once.
template <class T>
constexpr auto all_virtuals() {
  if constexpr (Declared<T>) {
    return with_inherited<T>(merged(Pack<>{}, OwnVirtuals<T>{}),
                             typename Items<T>::template With<Role::base>{});
  } else {
    return Pack<>{};
  }
}

/// An inherited constructor stays protected, so this tag picks one that calls it.
struct ThroughSubclass {};

template <class T>
struct WithExtension : T {
  WithExtension() = default;
  using T::T;
  template <class... Args>
  explicit WithExtension(ThroughSubclass /*tag*/, Args&&... args)
      : T(std::forward<Args>(args)...) {}

  mutable abi::Extension ironpickle_extension;
};

/// T with an override for each item but `Except`.
template <class T, class Except, class Items>
struct Chain {
  using type = WithExtension<T>;
};
template <class T, class Except, class Item, class... Rest>
struct Chain<T, Except, Pack<Item, Rest...>> {
  using type =
      typename Override<T, Item>::template Over<typename Chain<T, Except, Pack<Rest...>>::type>;
};
template <class T, class Item, class... Rest>
struct Chain<T, Item, Pack<Item, Rest...>> : Chain<T, void, Pack<Rest...>> {};

template <class T, class Except = void>
using Overriding = typename Chain<T, Except, decltype(all_virtuals<T>())>::type;

/// A function is pure in T if overriding all the others leaves an abstract class.
template <class T, class Item>
constexpr bool is_pure_in() {
  if constexpr (std::is_abstract_v<T>) {
    return std::is_abstract_v<Overriding<T, Item>>;
  } else {
    return false;
  }
}

/// The C++ object behind an instance of a Python subclass of T.
template <class T>
struct Extended final : Overriding<T> {
  using Base = Overriding<T>;
  using Base::Base;
};

/// In a generic lambda, clang 14 would instantiate the last branch for every T.
template <class T, class... Item>
constexpr bool overrides_all(Pack<Item...> /*virtuals*/) {
  if constexpr (sizeof...(Item) == 0 || std::is_final_v<T> ||
                Items<T>::template has<Role::sealed>) {
    return false;
  } else if constexpr (!(CanOverride<T, Item> && ...)) {
    return false;
  } else {
    return !std::is_abstract_v<Overriding<T>>;
  }
}

/// Whether T has declared virtuals, all of them can be overridden, and no other is pure.
template <class T>
constexpr bool extensible() {
  return overrides_all<T>(all_virtuals<T>());
}

/// IRONPICKLE_FRIEND gives Extended<T> no access, so a private constructor cannot serve it. Nobody
/// can ask whether a protected one exists, so for an abstract class the declaration is believed.
template <class T, class... Args>
constexpr bool extensible_with() {
  if constexpr (extensible<T>()) {
    return std::is_constructible_v<Extended<T>, Args...> ||
           (std::is_abstract_v<T> && sizeof...(Args) != 0);
  } else {
    return false;
  }
}

/// For an extended object, `memory` is as `ExtendedRecord` allocates it.
template <class T, class... Args>
void construct_with(void* memory, void* const* arguments, bool extended) {
  const auto construct = [&](Args&&... args) {
    if constexpr (extensible_with<T, Args...>()) {
      if constexpr (std::is_constructible_v<Extended<T>, Args...>) {
        if (extended) return void(::new (memory) Extended<T>(std::forward<Args>(args)...));
      } else if (extended) {
        return void(::new (memory) Extended<T>(ThroughSubclass(), std::forward<Args>(args)...));
      }
    }
    if constexpr (Constructible<T, Args...>) {
      if (!extended) return void(Access::construct<T>(memory, std::forward<Args>(args)...));
    }
    abi::throw_not_constructible(Description<T>::type_name);
  };
  pass_to<Args...>(construct, arguments);
}

template <class T>
struct ExtendedRecord {
  static constexpr abi::TypeRecord record{
      .size = sizeof(Extended<T>),
      .alignment = alignof(Extended<T>),
      .cpp_type = &typeid(Extended<T>),
      .heap = &HeapCallsOf<Extended<T>>::calls,
      .destroy = [](void* object) { std::destroy_at(static_cast<Extended<T>*>(object)); }};

  static abi::Extension* extension_of(void* object) {
    return &static_cast<Extended<T>*>(object)->ironpickle_extension;
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
