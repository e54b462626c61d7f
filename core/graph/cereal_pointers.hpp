// cereal's table of pointers, for a whole message.
//
// Users teach cereal a smart pointer, such as boost::intrusive_ptr, through its archives'
// `registerSharedPointer`, which numbers the objects. A message has an archive for each outermost
// cereal value, so the numbers must be kept outside them. Our own pointers do not use this table.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

namespace ironpickle::internal {

/// By address: each object's number, and the pointer that keeps the address from being used again.
using SavedCerealPointers =
    std::unordered_map<const void*, std::pair<std::uint32_t, std::shared_ptr<const void>>>;

/// By number.
using LoadedCerealPointers = std::unordered_map<std::uint32_t, std::shared_ptr<void>>;

}  // namespace ironpickle::internal
