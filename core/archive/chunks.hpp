// The pieces in which a file's storages are written, verified and hashed.
#pragma once

#include <algorithm>
#include <vector>

#include "core/message/container.hpp"
#include "core/system/block_copy.hpp"

namespace ironpickle::internal {

/// Part of the format, since a signature covers the hash of each chunk.
inline constexpr std::size_t chunk_size = 16 * block_size;

struct Chunk {
  std::size_t storage;
  /// From the start of its storage, and of the container.
  std::size_t start;
  std::size_t offset;
  std::size_t size;
  std::size_t first_block;
};

/// `begin` is a multiple of the block size.
inline void add_chunks(std::span<const Place> places, std::size_t storage, std::size_t begin,
                       std::size_t end, std::vector<Chunk>& chunks) {
  const Place& place = places[storage];
  for (std::size_t start = begin; start < end; start += chunk_size) {
    chunks.push_back({storage, start, place.offset + start, std::min(chunk_size, end - start),
                      place.first_block + (start / block_size)});
  }
}

inline std::vector<Chunk> chunks_of(std::span<const Place> places) {
  std::vector<Chunk> chunks;
  for (std::size_t i = 0; i != places.size(); ++i) add_chunks(places, i, 0, places[i].size, chunks);
  return chunks;
}

/// Gives the visitor the offset of each block's entry in the checksums section, and its bytes.
template <class Visitor>
void for_each_block(const Chunk& chunk, const std::byte* bytes, Visitor visitor) {
  for (std::size_t done = 0; done < chunk.size; done += block_size) {
    visitor((chunk.first_block + (done / block_size)) * sizeof(std::uint64_t),
            ByteSpan(bytes + done, std::min(block_size, chunk.size - done)));
  }
}

}  // namespace ironpickle::internal
