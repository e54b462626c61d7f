#include "core/system/block_copy.hpp"

#include <algorithm>
#include <cstring>

#include "core/system/checksum.hpp"
#include "core/system/parallel.hpp"

namespace ironpickle::internal {

std::vector<std::uint64_t> copy_blocks(std::span<const Transfer> transfers) {
  std::vector<Transfer> blocks;
  std::size_t total = 0;
  for (const Transfer& transfer : transfers) {
    for (std::size_t done = 0; done < transfer.size; done += block_size) {
      blocks.push_back({transfer.target + done, transfer.source + done,
                        std::min(block_size, transfer.size - done)});
    }
    total += transfer.size;
  }

  std::vector<std::uint64_t> checksums(blocks.size());
  in_parallel(blocks.size(), total, [&](std::size_t i) {
    std::memcpy(blocks[i].target, blocks[i].source, blocks[i].size);
    checksums[i] = checksum({blocks[i].target, blocks[i].size});
  });
  return checksums;
}

}  // namespace ironpickle::internal
