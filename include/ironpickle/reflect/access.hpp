// The one friend through which ironpickle reaches a class's private constructors.
#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
// An aggregate may be given only its first members.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
namespace ironpickle::detail {

struct Access {
  template <class T, class... Args>
  static auto construct(void* memory, Args&&... args)
      -> decltype(::new (memory) T(std::forward<Args>(args)...)) {
    return ::new (memory) T(std::forward<Args>(args)...);
  }

  /// clang 14 cannot initialise an aggregate from parentheses.
  template <class T, class... Args>
    requires(std::is_aggregate_v<T> && sizeof...(Args) != 0 && !std::is_constructible_v<T, Args...>)
  static auto construct(void* memory, Args&&... args)
      -> decltype(::new (memory) T{std::forward<Args>(args)...}) {
    return ::new (memory) T{std::forward<Args>(args)...};
  }

  template <class T>
  static T make() {
    return T();
  }
};

template <class T, class... Args>
concept Constructible =
    requires(void* memory) { Access::construct<T>(memory, std::declval<Args>()...); };

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
