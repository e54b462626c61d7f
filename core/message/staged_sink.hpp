// The sinks that pass a container through a small buffer, for a file or a stream.
#pragma once

#include <optional>

#include "core/message/container.hpp"
#include "core/system/memory.hpp"

namespace ironpickle::internal {

/// Gathers chunks in a buffer, and puts them out as whole huge pages of the file. The kernel can
/// then cache the file in huge pages, which makes it faster to map.
class StagedSink : public Sink {
 public:
  std::size_t batch_size() const final { return 16 * huge_page_size; }
  void write(std::span<const Chunk> batch, Fill fill) final;

 private:
  virtual void put(std::size_t offset, ByteSpan bytes) = 0;
};

/// For a target that takes its bytes only from the first to the last. The head comes first and
/// holds the tensors' checksums, so the container is given to this twice. The first pass writes
/// nothing but its result, the head. The second writes the tensors, and must find the same head.
class SequentialSink final : private StagedSink {
 public:
  explicit SequentialSink(std::function<void(ByteSpan)> append) : append_(std::move(append)) {}

  /// False if a tensor changed meanwhile. All the bytes are then written, with a wrong checksum.
  bool write_all(ContainerWriter& container, const ContainerWriter::Sign& sign = {},
                 const Progress& progress = {});

 private:
  bool needs_order() const override { return head_.has_value(); }
  void write_head(ByteSpan head) override;
  void put(std::size_t offset, ByteSpan bytes) override;

  std::function<void(ByteSpan)> append_;
  /// The checksum of the head, once that is written.
  std::optional<std::uint64_t> head_;
  bool is_unchanged_ = false;
};

}  // namespace ironpickle::internal
