// Values to bytes, and back. Threads may save and load at once, while nobody changes the value.
#pragma once

#include <span>

#include "ironpickle/core/record_of.hpp"
#include "ironpickle/messages/bytes.hpp"
#include "ironpickle/messages/load_options.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {

namespace abi {

/// Where a loaded value goes: into `blank`, a default-constructed value, or if that is null, to
/// `take`, which moves from it.
struct Receiver {
  void* blank;
  Callback<void*> take;

  /// With `take.context` equal to it, `blank` is an object in use, which a failure must not empty.
  IRONPICKLE_LOCAL bool is_callers_own() const { return blank != nullptr && take.context == blank; }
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
  requires(has_blank<T>() && std::is_default_constructible_v<T> && std::is_move_constructible_v<T>)
IRONPICKLE_LOCAL T receive(Produce produce) {
  T result = T();  // NOLINT(bugprone-invalid-enum-default-initialization): the load sets it.
  produce(abi::Receiver{std::addressof(result), {}});
  return result;
}

template <class T, class Produce>
IRONPICKLE_LOCAL T receive(Produce produce) {
  if constexpr (std::is_move_constructible_v<T>) {
    std::optional<T> result;
    auto keep = [&](void* value) { result.emplace(moved<T>(value)); };
    produce(abi::Receiver{nullptr, abi::Callback<void*>::to(keep)});
    return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): or `produce` threw.
  } else {
    static_assert(std::is_move_constructible_v<T>,
                  "ironpickle: this type cannot be moved, so it cannot be returned. Write "
                  "load_into(object, source), or save and load a shared_ptr to it");
    __builtin_unreachable();
  }
}

template <class T>
IRONPICKLE_LOCAL abi::Receiver receive_into(T& target) {
  static_assert(!std::is_const_v<T>, "ironpickle cannot load into a const object");
  if constexpr (std::is_polymorphic_v<T>) {
    if (typeid(target) != typeid(T)) {
      throw Error(
          "cannot load into an object through a reference to its base: only that part of it would "
          "change. Pass the object as its own type.");
    }
  }
  void* address = std::addressof(stored(target));
  return {address, {address, nullptr}};
}

/// What sockets and other libraries hold bytes in: a string, a string_view, a vector of chars.
template <class T>
concept CharRange = requires(const T& range) {
  std::size(range);
  requires std::is_integral_v<std::remove_pointer_t<decltype(std::data(range))>>;
  requires sizeof(* std::data(range)) == 1;
};

template <CharRange T>
IRONPICKLE_LOCAL std::span<const std::byte> bytes_of(const T& range) {
  return {reinterpret_cast<const std::byte*>(std::data(range)), std::size(range)};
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

/// The same, from a string, a string_view or a vector of chars.
template <class T, detail::CharRange Chars>
IRONPICKLE_LOCAL T loads(const Chars& message, const LoadOptions& options = {}) {
  return loads<T>(detail::bytes_of(message), options);
}

/// Loads a message into an object that exists, which need not be movable, and must not own the
/// message. Each stored field is replaced, and the other members stay as they are.
///
/// A message that is cut, damaged, untrusted or of another type leaves the object untouched. After
/// a later failure, as in a field or a hook, it is valid, and some of its fields have been
/// replaced.
template <class T>
IRONPICKLE_LOCAL void load_into(T& target, std::span<const std::byte> message,
                                const LoadOptions& options = {}) {
  abi::load_value(detail::checked_record<T>(), message, options, detail::receive_into(target));
}

/// The same, from a string, a string_view or a vector of chars.
template <class T, detail::CharRange Chars>
IRONPICKLE_LOCAL void load_into(T& target, const Chars& message, const LoadOptions& options = {}) {
  load_into(target, detail::bytes_of(message), options);
}

/// A deep copy, with the sharing and cycles of the original: what `loads(dumps(value))` would give.
template <class T>
IRONPICKLE_LOCAL T clone(const T& value) {
  return detail::receive<T>([&](abi::Receiver receiver) {
    abi::clone_value(detail::checked_record<T>(), std::addressof(value), receiver);
  });
}

}  // namespace ironpickle
