// Finds a layer's `backward`.
//
// Layer's vtable is plugin ABI and cannot grow, so `backward` is no virtual function. A derived
// class simply has a public one of that name. Its record then points to that function, and
// `Layer::backward` looks in the record of the object's dynamic type.
#pragma once

#include <type_traits>
#include <typeinfo>

#include "ironpickle/core/layer.hpp"

namespace ironpickle::abi {

/// Plugin ABI, as call_records.hpp is.
struct BackwardRecord {
  std::uint32_t record_size = sizeof(BackwardRecord);
  /// Otherwise `call` must be given one input and one gradient.
  bool takes_many = false;
  /// The class has replaced the `forward` for which a base's `backward` was written.
  bool is_outdated = false;
  /// The class that defines it.
  const std::type_info* owner = nullptr;
  void (*call)(void* object, const Tensors& inputs, const Tensors& gradients,
               const Keywords& keywords, Tensors& result) = nullptr;
};

}  // namespace ironpickle::abi

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// The class that has the one overload with so many parameters.
template <class... Parameter>
struct ClassWith {
  template <class R, class C>
  static C* of(R (C::*)(const Parameter&...));
  template <class R, class C>
  static C* of(R (C::*)(const Parameter&...) const);
  template <class F, class C>
  static C* of(F C::*, ...);
};

/// The two ways to write it. `owner` gives the class that defines it, or T if nothing can tell.
struct BackwardOfOne {
  using Find = ClassWith<Tensor, Tensor>;

  template <class T>
  static constexpr bool is_in =
      requires(T& layer, const Tensor& x) { Tensor(layer.backward(x, x)); };
  template <class T>
  static auto owner(int) -> decltype(Find::of(&T::backward));
  template <class T>
  static T* owner(...);

  template <class T>
  static void call(void* object, const Tensors& inputs, const Tensors& gradients,
                   const Keywords& /*keywords*/, Tensors& result) {
    result = {Tensor(static_cast<T*>(object)->backward(inputs[0], gradients[0]))};
  }
};

struct BackwardOfMany {
  using Find = ClassWith<Tensors, Tensors, Keywords>;

  template <class T>
  static constexpr bool is_in = requires(T& layer, const Tensors& x, const Keywords& keywords) {
    Tensors(layer.backward_many(x, x, keywords));
  };
  template <class T>
  static auto owner(int) -> decltype(Find::of(&T::backward_many));
  template <class T>
  static T* owner(...);

  template <class T>
  static void call(void* object, const Tensors& inputs, const Tensors& gradients,
                   const Keywords& keywords, Tensors& result) {
    result = static_cast<T*>(object)->backward_many(inputs, gradients, keywords);
  }
};

/// Layer if T has none of its own.
template <class T, class Way>
using BackwardOwner =
    std::conditional_t<Way::template is_in<T>,
                       std::remove_pointer_t<decltype(Way::template owner<T>(0))>, Layer>;

// These give the class that defines the function, or void if it is not public.
template <class T>
auto forward_owner(int) -> decltype(ClassWith<Tensor>::of(&T::forward));
template <class T>
void* forward_owner(...);
template <class T>
auto forward_many_owner(int) -> decltype(ClassWith<Tensors, Keywords>::of(&T::forward_many));
template <class T>
void* forward_many_owner(...);

/// A base that has no `forward` of its own has written its `backward` for any.
template <class T, class Owner>
constexpr bool replaces_forward_of() {
  using One = decltype(forward_owner<Owner>(0));
  using Many = decltype(forward_many_owner<Owner>(0));
  constexpr bool has_own = !std::is_abstract_v<Owner> && std::is_base_of_v<Layer, Owner>;
  return has_own && !(std::is_same_v<One, decltype(forward_owner<T>(0))> &&
                      std::is_same_v<Many, decltype(forward_many_owner<T>(0))>);
}

template <class T, class Way>
inline constexpr abi::BackwardRecord backward_record{
    .takes_many = std::is_same_v<Way, BackwardOfMany>,
    .is_outdated = replaces_forward_of<T, BackwardOwner<T, Way>>(),
    .owner = &typeid(BackwardOwner<T, Way>),
    .call = Way::template call<T>};

/// Null if T has none. Where it has both, that of the more derived class counts.
template <class T>
constexpr const abi::BackwardRecord* backward_of() {
  if constexpr (std::is_base_of_v<Layer, T>) {
    using One = BackwardOwner<T, BackwardOfOne>;
    using Many = BackwardOwner<T, BackwardOfMany>;
    constexpr bool prefers_one = !std::is_same_v<One, Many> && std::is_base_of_v<Many, One>;
    if constexpr (!std::is_same_v<Many, Layer> && !prefers_one) {
      return &backward_record<T, BackwardOfMany>;
    } else if constexpr (!std::is_same_v<One, Layer>) {
      return &backward_record<T, BackwardOfOne>;
    }
  }
  return nullptr;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
