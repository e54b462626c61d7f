// Finds adapted values in a live object, for those who must know whether one is still there.
#pragma once

#include <set>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// Whether this part stays at its address for as long as the whole exists.
bool has_fixed_place(const abi::TypeRecord& whole_record, void* whole,
                     const abi::TypeRecord& part_record, const void* part);

using AdaptedPlaces = std::set<std::pair<const void*, const abi::TypeRecord*>>;

/// The values in it whose form is a tensor, at any depth, but not behind a shared pointer. A vector
/// of numbers is one too: see plain_arrays.hpp.
AdaptedPlaces adapted_places(const abi::TypeRecord& record, void* value);

}  // namespace ironpickle::internal
