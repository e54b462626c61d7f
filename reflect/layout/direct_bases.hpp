// A class's bases, from the tables that the Itanium C++ ABI gives its type_info.
#pragma once

#include <optional>
#include <typeinfo>
#include <vector>

namespace ironpickle::internal {

struct DirectBase {
  const std::type_info* type;
  /// In the derived class. A virtual base has no fixed one.
  std::optional<std::size_t> offset;
};

std::vector<DirectBase> direct_bases(const std::type_info& type);

/// At any depth: the `wanted` one, or else any.
bool has_virtual_base(const std::type_info& type, const std::type_info* wanted = nullptr);

/// Converts as a `catch` clause would: to the type itself, or to a public base that it has once.
/// With a null object, only answers whether it can.
bool move_to_public_base(const std::type_info& type, void*& object, const std::type_info& base);

}  // namespace ironpickle::internal
