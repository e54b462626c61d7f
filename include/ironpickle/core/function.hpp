// A callable that can be saved: a closure, or a Python callable.
#pragma once

#include <array>
#include <memory>
#include <type_traits>
#include <utility>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle {

namespace abi {

/// The object behind a Function. Its vtable is plugin ABI.
class IRONPICKLE_API Callable {
 public:
  Callable() = default;
  Callable(const Callable&) = default;
  Callable& operator=(const Callable&) = delete;
  virtual ~Callable();

  /// The record of the Function that it was made for, or null if it suits any.
  virtual const TypeRecord* function_type() const = 0;
  /// Constructs the result in `result_memory`. `function` is the record of the calling Function.
  virtual void call(const TypeRecord& function, void* const* arguments,
                    void* result_memory) const = 0;
};

[[noreturn]] IRONPICKLE_API void throw_empty_function();

}  // namespace abi

template <class Signature>
class Function;

/// A callable that can be saved: one that `closure` has made, or a Python callable. Copies share
/// the bound arguments, which calls cannot change.
template <class R, class... Args>
class Function<R(Args...)> {
  static_assert(!std::is_reference_v<R>, "ironpickle: a Function returns a value, not a reference");

 public:
  /// An empty function.
  Function() = default;
  /// For the library's own use.
  explicit Function(std::shared_ptr<abi::Callable> callable) : callable_(std::move(callable)) {}

  /// False for an empty function.
  explicit operator bool() const { return callable_ != nullptr; }

  /// Throws Error if the function is empty.
  IRONPICKLE_LOCAL R operator()(Args... args) const {
    const std::shared_ptr<abi::Callable> callable =
        callable_;  // The call may replace this function.
    if (!callable) abi::throw_empty_function();
    const std::array<void*, sizeof...(Args)> arguments{
        const_cast<void*>(static_cast<const void*>(std::addressof(args)))...};
    const abi::TypeRecord& record = detail::record_of<Function>();
    if constexpr (std::is_void_v<R>) {
      callable->call(record, arguments.data(), nullptr);
    } else {
      alignas(R) std::array<std::byte, sizeof(R)> memory;
      callable->call(record, arguments.data(), memory.data());
      const auto destroy = [](R* result) { std::destroy_at(result); };
      const std::unique_ptr<R, decltype(destroy)> result(
          std::launder(reinterpret_cast<R*>(memory.data())));
      return std::move(*result);
    }
  }

  /// For the library's own use.
  const std::shared_ptr<abi::Callable>& callable() const { return callable_; }

 private:
  std::shared_ptr<abi::Callable> callable_;
};

}  // namespace ironpickle
