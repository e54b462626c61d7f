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

}  // namespace ironpickle::internal
