// The one friend through which ironpickle reaches a class's private constructors.
#pragma once

#include <new>
#include <utility>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

struct Access {
  template <class T, class... Args>
  static auto construct(void* memory, Args&&... args)
      -> decltype(::new (memory) T(std::forward<Args>(args)...)) {
    return ::new (memory) T(std::forward<Args>(args)...);
  }
};

template <class T, class... Args>
concept Constructible =
    requires(void* memory) { Access::construct<T>(memory, std::declval<Args>()...); };

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
