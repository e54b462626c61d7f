#include "core/message/staged_sink.hpp"

#include "core/system/checksum.hpp"

namespace ironpickle::internal {

void StagedSink::write(std::span<const Chunk> batch, Fill fill) {
  Bytes stage;
  stage.resize(huge_page_size + chunk_size + storage_alignment);
  // The part of the file that the stage holds.
  std::size_t begin = batch[0].offset - batch[0].padding;
  std::size_t end = begin;
  const auto flush_to = [&](std::size_t limit) {
    const std::size_t size = limit - begin;
    put(begin, {stage.data(), size});
    std::memmove(stage.data(), stage.data() + size, end - limit);
    begin = limit;
  };
  for (const Chunk& chunk : batch) {
    if (const std::size_t page_end = round_up(begin + 1, huge_page_size); end >= page_end)
      flush_to(page_end);
    fill(chunk, stage.data() + (chunk.offset - begin));
    end = chunk.offset + chunk.size;
  }
  flush_to(end);
}

bool SequentialSink::write_all(ContainerWriter& container, const ContainerWriter::Sign& sign,
                               const Progress& progress) {
  // The first pass only reads, and is taken for a tenth of the work.
  container.write_to(*this, sign, part_of(progress, 0, 0.1));
  container.write_to(*this, {}, part_of(progress, 0.1, 0.9));
  return is_unchanged_;
}

void SequentialSink::write_head(ByteSpan head) {
  if (head_) {
    is_unchanged_ = head_ == checksum(head);
  } else {
    head_ = checksum(head);
    append_(head);
  }
}

void SequentialSink::put(std::size_t /*offset*/, ByteSpan bytes) {
  if (head_) append_(bytes);
}

}  // namespace ironpickle::internal
