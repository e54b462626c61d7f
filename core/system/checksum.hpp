// XXH3, with the widest vector instructions that the processor has.
#pragma once

#include <cstdint>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

/// Files and weight updates have a checksum for each block of a tensor. It is part of the format.
inline constexpr std::size_t block_size = std::size_t{64} << 10U;

constexpr std::size_t blocks_in(std::size_t size) {
  return (size / block_size) + (size % block_size != 0 ? 1 : 0);
}

std::uint64_t checksum(ByteSpan bytes);
/// The checksum that the pieces would have if they were joined.
std::uint64_t checksum_of_all(std::span<const ByteSpan> pieces);

}  // namespace ironpickle::internal
