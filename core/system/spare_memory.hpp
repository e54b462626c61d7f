// Memory for a large copy that a program takes again and again, such as a snapshot of its weights.
//
// New pages must be faulted in and zeroed, which can take several times as long as the copy. So one
// mapping is kept when it is given back. Its pages are marked as free: the kernel takes them as
// soon as it needs memory, and until then they can be written again at no cost.
#pragma once

#include <memory>

#include "core/system/memory.hpp"

namespace ironpickle::internal {

/// At least that many bytes, of any values. A forked child finds zeros in them.
std::shared_ptr<Mapping> borrow_spare_memory(std::size_t size);

/// `memcpy` to memory that will not be read soon. `to` is a multiple of 64.
void copy_past_the_cache(std::byte* to, const std::byte* from, std::size_t size);

}  // namespace ironpickle::internal
