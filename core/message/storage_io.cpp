#include "core/message/storage_io.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/system/checksum.hpp"
#include "ironpickle/messages/bytes.hpp"

namespace ironpickle::internal {
namespace {

/// One pass over some storages, in either direction.
class Transfer {
 public:
  /// `data_of` gives the live memory of the storage with an index, or null if it has none.
  template <class DataOf>
  Transfer(std::span<const Place> places, DataOf data_of, const TransferOptions& options)
      : options_(&options) {
    chunks_.reserve(places.size());
    for (std::size_t i = 0; i != places.size(); ++i) {
      const Place& place = places[i];
      std::byte* data = data_of(i);
      for (std::size_t done = 0; done == 0 || done < place.size; done += chunk_size) {
        chunks_.push_back({{place.offset + done, std::min(chunk_size, place.size - done),
                            done == 0 ? place.padding : 0, place.first_block + (done / block_size),
                            place.needs_writing},
                           data != nullptr ? data + done : nullptr});
      }
    }
    if (options.hashed) hashes_.resize(chunks_.size());
  }

  /// Gives `work` the chunks that begin in each stretch of `batch_size` bytes, so that the threads
  /// get equal shares whatever the storages' sizes are. Returns the hash of the storages.
  template <class Work>
  Hash run(std::size_t batch_size, Work work, bool in_order = false) {
    std::vector<std::span<Chunk>> batches;
    std::size_t bytes = 0;
    for (Chunk& chunk : chunks_) {
      if (bytes >= batches.size() * batch_size) batches.emplace_back(&chunk, 0);
      batches.back() = {batches.back().data(), batches.back().size() + 1};
      bytes += chunk.padding + chunk.size;
    }
    const auto run_batch = [&](std::size_t batch) { work(batches[batch]); };
    in_parallel(batches.size(), in_order ? 0 : bytes, std::cref(run_batch), options_->progress);
    if (!options_->hashed) return {};
    std::string all;
    for (std::size_t i = 0; i != chunks_.size(); ++i) {
      if (chunks_[i].size != 0) all.append(hashes_[i].begin(), hashes_[i].end());
    }
    return hash_of(as_bytes(all));
  }

  /// Copies one of `run`'s chunks, unless it is in place. For each block, `use` gets its start in
  /// the chunk, the offset of its entry in the checksums section, and the checksum of the copy.
  template <class Use>
  void copy(const Chunk& chunk, const std::byte* from, std::byte* to, Use use) {
    for (std::size_t done = 0; done < chunk.size; done += block_size) {
      const std::size_t size = std::min(block_size, chunk.size - done);
      if (from != to) std::memcpy(to + done, from + done, size);
      use(done, (chunk.first_block + (done / block_size)) * sizeof(std::uint64_t),
          checksum({to + done, size}));
    }
    if (options_->hashed)
      hashes_[static_cast<std::size_t>(&chunk - chunks_.data())] = hash_of({to, chunk.size});
  }

 private:
  const TransferOptions* options_;
  std::vector<Chunk> chunks_;
  std::vector<Hash> hashes_;
};

}  // namespace

Hash write_storages(Sink& sink, std::span<const Place> places, std::span<const StoragePart> parts,
                    std::span<std::byte> checksums, const TransferOptions& options) {
  Transfer transfer(places, [&](std::size_t i) { return parts[i].storage->data; }, options);
  auto fill = [&](const Chunk& chunk, std::byte* to) {
    std::fill(to - chunk.padding, to, std::byte{0});
    if (options.supply) options.supply(chunk, to);
    transfer.copy(chunk, options.supply ? to : chunk.data, to,
                  [&](std::size_t /*start*/, std::size_t entry, std::uint64_t sum) {
                    std::memcpy(&checksums[entry], &sum, sizeof(sum));
                  });
  };
  return transfer.run(
      sink.batch_size(),
      [&](std::span<const Chunk> batch) { sink.write(batch, Sink::Fill::to(fill)); },
      sink.needs_order());
}

Storages allocate_for(std::span<const Place> places) {
  std::vector<std::size_t> sizes(places.size());
  std::ranges::transform(places, sizes.begin(), &Place::size);
  return allocate_storages(sizes);
}

Hash read_storages(const Source& source, std::span<const Place> places, const Storages& storages,
                   ByteSpan checksums, const TransferOptions& options) {
  Transfer transfer(
      places, [&](std::size_t i) { return storages.empty() ? nullptr : storages[i]->data; },
      options);
  const auto read_batch = [&](std::span<Chunk> batch) {
    Bytes buffer;
    if (storages.empty()) buffer.resize(chunk_size);
    for (Chunk& chunk : batch) {
      if (storages.empty()) chunk.data = buffer.data();
      std::array<std::byte, storage_alignment> padding{};
      const std::byte* from = source.fetch(chunk, std::span(padding).first(chunk.padding));
      if (padding != decltype(padding){}) throw_corrupt("the padding before a tensor is not zero");
      const auto verify = [&](std::size_t start, std::size_t entry, std::uint64_t sum) {
        if (std::memcmp(&checksums[entry], &sum, sizeof(sum)) == 0) return;
        const std::size_t size = std::min(block_size, chunk.size - start);
        const std::string name =
            options.tensor_in ? options.tensor_in(chunk.offset + start, size) : "";
        throw_corrupt(
            (name.empty() ? "a tensor's checksum" : "the checksum of the tensor " + name) +
            " does not match");
      };
      transfer.copy(chunk, from, chunk.data, verify);
    }
  };
  return transfer.run(chunk_size, read_batch, source.needs_order());
}

}  // namespace ironpickle::internal
