// Lets a Python class derive from a C++ layer, with no trampoline written by the user.
//
//   class Clipped(plugin.Linear):
//       def forward(self, x): ...
//
// C++ code that holds a Clipped as a Layer must reach that Python method. So the C++ object behind
// it is not a Linear but an Extended<Linear>, a subclass that is generated for each declared layer.
// Its `forward` calls the library, which finds the Python object by the address of the C++ one.
// Such an object is called "extended".
//
// Extended<T> adds no member. It therefore fits the memory of a T, and is saved and loaded with T's
// record and schema; only its vtable differs.
#pragma once

#include "ironpickle/core/call_signature.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::abi {
[[noreturn]] IRONPICKLE_API void throw_not_constructible(const char* type_name);
}

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// The C++ object behind an instance of a Python subclass of T.
template <class T>
struct Extended final : T {
  template <class... Args>
  explicit Extended(std::in_place_t /*tag*/, Args&&... args) : T(std::forward<Args>(args)...) {}

  Tensor forward(const Tensor& x) override { return abi::call_override(*this, x); }
};

/// Whether T is a layer whose `forward` can be overridden, and which needs no other override.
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

/// Tests whether a subclass can call a constructor of T. IRONPICKLE_FRIEND gives Extended<T> no
/// access, so a private constructor cannot serve it.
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
