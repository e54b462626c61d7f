// What an item of a declaration is for.
#pragma once

#include <array>
#include <cstddef>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

enum class Role : unsigned char {
  base,
  field,
  enumerator,
  init,
  construct_from,
  method,
  static_method,
  earlier_name,
  after_load,
  migrate,
  sealed,
  transient_base,
  transient_member,
  property,
  /// A part of a found class that cannot be saved, and an item that says nothing.
  unsaved,
  none,
  /// No item has this one. A search for it finds the fields and the properties.
  saved,
};

template <std::size_t Count>
using Names = std::array<const char*, Count>;

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
