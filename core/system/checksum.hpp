// XXH3, with the widest vector instructions that the processor has.
#pragma once

#include <cstdint>

#include "reflect/byte_string.hpp"

namespace ironpickle::internal {

std::uint64_t checksum(ByteSpan bytes);

}  // namespace ironpickle::internal
