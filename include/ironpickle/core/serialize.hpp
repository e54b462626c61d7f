// Values to bytes, and back. Threads may save and load at once, while nobody changes the value.
#pragma once

#include <span>

#include "ironpickle/core/bytes.hpp"
#include "ironpickle/core/load_options.hpp"
#include "ironpickle/core/record_of.hpp"

namespace ironpickle {

namespace abi {

/// Where a loaded value goes: into `blank`, a default-constructed value, or if that is null, to
/// `take`, which moves from it.
struct Receiver {
  void* blank;
  Callback<void*> take;
};

IRONPICKLE_API Bytes dump_value(const TypeRecord& record, const void* value);
IRONPICKLE_API void load_value(const TypeRecord& record, std::span<const std::byte> message,
                               const LoadOptions& options, Receiver receiver);
IRONPICKLE_API void clone_value(const TypeRecord& record, const void* value, Receiver receiver);

}  // namespace abi

namespace detail {

/// Loads straight into the returned variable, so that an after-load hook can keep pointers into the
/// value.
template <class T, class Produce>
  requires(has_blank<T>() && std::is_default_constructible_v<T>)
IRONPICKLE_LOCAL T receive(Produce produce) {
  T result = T();  // NOLINT(bugprone-invalid-enum-default-initialization): the load sets it.
  produce(abi::Receiver{std::addressof(result), {}});
  return result;
}

template <class T, class Produce>
IRONPICKLE_LOCAL T receive(Produce produce) {
  static_assert(std::is_move_constructible_v<T>,
                "ironpickle: this type cannot be moved, so ask for a shared_ptr to it");
  std::optional<T> result;
  auto keep = [&](void* value) { result.emplace(moved<T>(value)); };
  produce(abi::Receiver{nullptr, abi::Callback<void*>::to(keep)});
  return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): or `produce` threw.
}

}  // namespace detail

/// Writes the value, all that it points to, and the plugins that define them. Throws SaveError.
template <class T>
IRONPICKLE_LOCAL Bytes dumps(const T& value) {
  return abi::dump_value(detail::checked_record<T>(), std::addressof(value));
}

/// Rebuilds a value from a message, and keeps no reference to the message. Throws LoadError.
template <class T>
IRONPICKLE_LOCAL T loads(std::span<const std::byte> message, const LoadOptions& options = {}) {
  return detail::receive<T>([&](abi::Receiver receiver) {
    abi::load_value(detail::checked_record<T>(), message, options, receiver);
  });
}

/// A deep copy, with the sharing and cycles of the original: what `loads(dumps(value))` would give.
template <class T>
IRONPICKLE_LOCAL T clone(const T& value) {
  return detail::receive<T>([&](abi::Receiver receiver) {
    abi::clone_value(detail::checked_record<T>(), std::addressof(value), receiver);
  });
}

}  // namespace ironpickle
