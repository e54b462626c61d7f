// Copies storages in blocks, and checksums each block while it is still in the cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ironpickle::internal {

inline constexpr std::size_t block_size = std::size_t{64} << 10U;

constexpr std::size_t blocks_in(std::size_t size) {
  return (size / block_size) + (size % block_size != 0 ? 1 : 0);
}

struct Transfer {
  std::byte* target;
  const std::byte* source;
  std::size_t size;
};

/// Returns the checksums of the copies, block by block. A large copy uses several threads.
std::vector<std::uint64_t> copy_blocks(std::span<const Transfer> transfers);

}  // namespace ironpickle::internal
