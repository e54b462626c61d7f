// XXH3, with the widest vector instructions that the processor has.
#pragma once

#include <cstdint>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

std::uint64_t checksum(ByteSpan bytes);
/// The checksum that the pieces would have if they were joined.
std::uint64_t checksum_of_all(std::span<const ByteSpan> pieces);

}  // namespace ironpickle::internal
