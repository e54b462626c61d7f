// What a migration hook sees of an object that was stored with another schema.
#pragma once

#include <string_view>

#include "ironpickle/messages/serialize.hpp"

namespace ironpickle {

namespace internal {
class FieldLoader;
}

/// What a `migrate` hook sees of an object that was stored with another schema.
///
/// It is valid only during the hook. By then, the fields that match by name have loaded.
class IRONPICKLE_API StoredFields {
 public:
  /// For the library's own use.
  explicit StoredFields(internal::FieldLoader& loader) : loader_(&loader) {}

  /// Whether a field of that name was stored.
  bool has(std::string_view name) const;

  /// Whether a field of that name was stored, with a type that converts to T.
  template <class T>
  IRONPICKLE_LOCAL bool holds(std::string_view name) const {
    return holds_as(name, detail::checked_record<T>());
  }

  /// Loads a stored field as a T, or throws SchemaError.
  template <class T>
  IRONPICKLE_LOCAL T get(std::string_view name) {
    return detail::receive<T>(
        [&](abi::Receiver receiver) { load_as(name, detail::checked_record<T>(), receiver); });
  }

 private:
  bool holds_as(std::string_view name, const abi::TypeRecord& record) const;
  void load_as(std::string_view name, const abi::TypeRecord& record, abi::Receiver receiver);

  internal::FieldLoader* loader_;
};

}  // namespace ironpickle
