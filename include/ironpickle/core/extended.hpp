// Constructs a class, or the subclass of a layer whose `forward` calls a Python override.
#pragma once

#include "ironpickle/core/call_signature.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::abi {
[[noreturn]] IRONPICKLE_API void throw_not_constructible(const char* type_name);
}

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// The native half of a Python subclass of T.
template <class T>
struct Extended final : T {
  template <class... Args>
  explicit Extended(std::in_place_t /*tag*/, Args&&... args) : T(std::forward<Args>(args)...) {}

  Tensor forward(const Tensor& x) override { return abi::call_override(*this, x); }
};

template <class T>
constexpr bool extensible() {
  if constexpr (!std::is_base_of_v<Layer, T> || std::is_final_v<T> ||
                Items<T>::template has<Role::sealed>) {
    return false;
  } else {
    return !std::is_abstract_v<Extended<T>> &&
           (std::is_abstract_v<T> ||
            requires(T& layer, const Tensor& x) { Access::own_forward(layer, x); });
  }
}

/// Whether a subclass of T, which is no friend, can call one of its constructors.
template <class T>
struct ConstructorProbe : T {
  ConstructorProbe() = default;
  using T::T;
  Tensor forward(const Tensor& x) override;
};

template <class T, class... Args>
constexpr bool extensible_with() {
  if constexpr (extensible<T>()) {
    return std::is_constructible_v<ConstructorProbe<T>, Args...>;
  } else {
    return false;
  }
}

template <class T, class... Args>
void construct_with(void* memory, void* const* arguments, bool extended) {
  const auto construct = [&](Args&&... args) {
    if constexpr (extensible_with<T, Args...>()) {
      static_assert(sizeof(Extended<T>) == sizeof(T));
      if (extended)
        return void(::new (memory) Extended<T>(std::in_place, std::forward<Args>(args)...));
    }
    if constexpr (Constructible<T, Args...>) {
      if (!extended) return void(Access::construct<T>(memory, std::forward<Args>(args)...));
    }
    abi::throw_not_constructible(Description<T>::type_name);
  };
  call_with<Args...>(construct, arguments);
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
