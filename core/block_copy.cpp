#include "core/block_copy.hpp"

#include <algorithm>
#include <cstring>
#include <system_error>
#include <thread>

#include "core/checksum.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::size_t bytes_per_thread = std::size_t{4} << 20U;
/// More than these gain nothing, as memory is the limit.
constexpr std::size_t most_threads = 4;

}  // namespace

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

  std::size_t shares = 1;
  if (total >= 2 * bytes_per_thread) {
    shares = std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1,
                                     std::min(most_threads, total / bytes_per_thread));
  }
  std::vector<std::uint64_t> checksums(blocks.size());
  const auto copy_share = [&](std::size_t share) {
    for (std::size_t i = blocks.size() * share / shares; i != blocks.size() * (share + 1) / shares;
         ++i) {
      std::memcpy(blocks[i].target, blocks[i].source, blocks[i].size);
      checksums[i] = checksum({blocks[i].target, blocks[i].size});
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::size_t share = 1; share != shares; ++share) {
      try {
        helpers.emplace_back(copy_share, share);
      } catch (const std::system_error&) {
        copy_share(share);
      }
    }
    copy_share(0);
  }
  return checksums;
}

}  // namespace ironpickle::internal
