// Moves a container's storages (the memory of its tensors) to a Sink, and back from a Source. A
// message in memory, a file and a stream differ only in those two.
//
// A storage is cut into chunks of 1 MiB, and a chunk into blocks of 64 KiB. Each block has a
// checksum, so that part of a tensor can be verified without the rest. Each chunk has a hash when a
// signature or a digest needs one. A storage of 2.5 MiB thus has 3 chunks and 40 checksums.
//
// A block is copied first, and the copy is checksummed while it is still in the cache. The original
// would not do, as it can change between two reads: another thread may be training, or another
// process may share the message's memory or write to the file. Only a file that the caller has
// asked to map is verified in place.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>
#include <string>

#include "core/system/checksum.hpp"
#include "core/system/digest.hpp"
#include "core/system/parallel.hpp"
#include "core/tensor/tensor_table.hpp"
#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// It is part of the format.
inline constexpr std::size_t chunk_size = 16 * block_size;

/// Where a storage, or a run of its blocks, lies in its container.
struct Place {
  std::size_t offset;
  std::size_t size;
  /// How many zeros come before it.
  std::size_t padding;
  /// Its first entry in the checksums section.
  std::size_t first_block;
  bool needs_writing;
};

/// An empty storage has one empty chunk, which stands for its padding and has no hash.
struct Chunk : Place {
  /// Its bytes in the live storage.
  std::byte* data;
};

/// Where a container's bytes go.
class Sink {
 public:
  /// Writes a chunk at the address that it gets, and the chunk's padding before that address.
  using Fill = abi::Callback<const Chunk&, std::byte*>;

  virtual ~Sink() = default;

  /// About how many bytes one call of `write` should get.
  virtual std::size_t batch_size() const = 0;
  /// If so, `write` gets the batches one at a time, from the first to the last.
  virtual bool needs_order() const { return false; }
  /// Stores chunks that follow one another, by giving `fill` memory for each in turn. Several
  /// threads may call it at once, each with its own batch.
  virtual void write(std::span<const Chunk> batch, Fill fill) = 0;
  /// Comes last, because the head holds the checksums and the signature.
  virtual void write_head(ByteSpan head) = 0;
};

/// Where a container's bytes come from.
class Source {
 public:
  virtual ~Source() = default;

  /// If so, `fetch` gets the chunks one at a time, from the first to the last.
  virtual bool needs_order() const { return false; }
  /// Copies out the chunk's padding, and returns the address of its bytes. That is `chunk.data` if
  /// the source has put them in place itself. Several threads may call it at once.
  virtual const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const = 0;
};

class MemorySink final : public Sink {
 public:
  explicit MemorySink(std::byte* container) : container_(container) {}

  std::size_t batch_size() const override { return chunk_size; }
  void write(std::span<const Chunk> batch, Fill fill) override {
    for (const Chunk& chunk : batch) fill(chunk, container_ + chunk.offset);
  }
  void write_head(ByteSpan head) override {
    if (head.data() != container_) std::memcpy(container_, head.data(), head.size());
  }

 private:
  std::byte* container_;
};

class MemorySource final : public Source {
 public:
  explicit MemorySource(const std::byte* container) : container_(container) {}

  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override {
    const std::byte* stored = container_ + chunk.offset;
    std::copy(stored - padding.size(), stored, padding.data());
    return stored;
  }

 private:
  const std::byte* container_;
};

/// Writes a chunk's bytes at the address that it gets. Several threads may call it at once.
using Supply = std::function<void(const Chunk&, std::byte*)>;

struct TransferOptions {
  /// Whether to return the hash of the storages. Otherwise the result is zeros.
  bool hashed = false;
  Progress progress{};
  /// For the error of a damaged block: the quoted name of a tensor in that range, or nothing.
  std::function<std::string(std::size_t offset, std::size_t size)> tensor_in{};
  /// For a write of storages that are not in memory.
  Supply supply{};
};

/// Writes each storage to its place, and fills in the checksums section.
Hash write_storages(Sink& sink, std::span<const Place> places, std::span<const StoragePart> parts,
                    std::span<std::byte> checksums, const TransferOptions& options);

/// Uninitialised storages of the places' sizes.
Storages allocate_for(std::span<const Place> places);

/// Fills each storage from its place, and verifies it and its padding. With no storages, the
/// places are verified through a small buffer, and nothing is kept. Throws CorruptError.
Hash read_storages(const Source& source, std::span<const Place> places, const Storages& storages,
                   ByteSpan checksums, const TransferOptions& options = {});

}  // namespace ironpickle::internal
