#include "core/container.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "core/block_copy.hpp"
#include "core/checksum.hpp"
#include "core/memory.hpp"

namespace ironpickle::internal {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(ContainerHeader) == 32);

constexpr std::uint64_t is_external = 1;
constexpr std::uint64_t needs_writing = 2;
/// What malloc gives, and enough for every dtype.
constexpr std::size_t external_alignment = 16;

std::uint64_t word_at(const std::byte* place) {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof(word));
  return word;
}

ContainerHeader read_header(ByteSpan container) {
  ContainerHeader header{};
  if (container.empty()) throw_corrupt("it is empty");
  std::memcpy(&header, container.data(), std::min(sizeof(header), container.size()));
  if (container.size() >= header.magic.size() && header.magic != container_magic) {
    throw CorruptError(
        "this is not ironpickle data: it does not begin with the format's signature. "
        "Pass the bytes that dumps gave, in the language that wrote them.");
  }
  if (container.size() < sizeof(header) || header.total_size != container.size()) {
    throw_corrupt("it has " + std::to_string(container.size()) + " bytes, and " +
                  (container.size() < sizeof(header)
                       ? "its header alone needs more"
                       : "its header says " + std::to_string(header.total_size)));
  }
  if (header.head_size < sizeof(header) || header.head_size > container.size() ||
      head_checksum(container.first(header.head_size)) != header.checksum) {
    throw_corrupt("its checksum does not match");
  }
  if (header.version != format_version || header.sections >> section_count != 0) {
    throw IncompatibleError("the data has format version " + std::to_string(header.version) +
                            ", with parts that this ironpickle (format " +
                            std::to_string(format_version) +
                            ") does not know. Upgrade ironpickle.");
  }
  return header;
}

}  // namespace

std::uint64_t head_checksum(ByteSpan head) {
  return checksum(head.subspan(offsetof(ContainerHeader, head_size))) ^ word_at(head.data());
}

ContainerWriter::ContainerWriter(Output& out)
    : out_(&out), section_start_(sizeof(ContainerHeader)) {
  out.extend(sizeof(ContainerHeader));
}

void ContainerWriter::end_section(Section section) {
  sizes_[static_cast<std::size_t>(section)] = out_->size() - section_start_;
  section_start_ = out_->size();
}

std::size_t ContainerWriter::seal(std::vector<StoragePart> storages, bool external) {
  std::size_t blocks = 0;
  for (const StoragePart& part : storages) {
    out_->varint(part.storage->size);
    out_->varint((external ? is_external : 0) | (part.needs_writing ? needs_writing : 0));
    blocks += external ? 0 : blocks_in(part.storage->size);
  }
  end_section(Section::storages);
  checksums_start_ = out_->size();
  out_->extend(blocks * sizeof(std::uint64_t));
  end_section(Section::checksums);
  for (const std::uint64_t size : sizes_) {
    if (size != 0) detail::write_raw(*out_, size);
  }

  if (!external) inline_storages_ = std::move(storages);
  total_size_ = head_size_ = out_->size();
  for (const StoragePart& part : inline_storages_)
    total_size_ = round_up(total_size_, storage_alignment) + part.storage->size;
  return total_size_;
}

void ContainerWriter::write_to(std::byte* target) {
  prefer_huge_pages(target, total_size_);
  std::memcpy(target, out_->data(), head_size_);
  fill(target);
}

Bytes ContainerWriter::take() {
  out_->extend(total_size_ - head_size_);
  fill(out_->data());
  return out_->take();
}

void ContainerWriter::fill(std::byte* container) {
  if (!inline_storages_.empty()) {
    std::vector<Transfer> transfers;
    std::size_t offset = head_size_;
    for (const StoragePart& part : inline_storages_) {
      const std::size_t start = round_up(offset, storage_alignment);
      std::fill(container + offset, container + start, std::byte{0});
      transfers.push_back({container + start, part.storage->data, part.storage->size});
      offset = start + part.storage->size;
    }
    const std::vector<std::uint64_t> checksums = copy_blocks(transfers);
    const ByteSpan bytes = std::as_bytes(std::span(checksums));
    std::copy(bytes.begin(), bytes.end(), container + checksums_start_);
  }

  ContainerHeader header{container_magic, format_version, 0, 0, head_size_, total_size_};
  for (std::size_t i = 0; i != section_count; ++i) {
    if (sizes_[i] != 0) header.sections |= static_cast<std::uint16_t>(1U << i);
  }
  std::memcpy(container, &header, sizeof(header));
  header.checksum = head_checksum({container, head_size_});
  std::memcpy(container, &header, sizeof(header));
}

ContainerReader::ContainerReader(ByteSpan container) : container_(container) {
  const ContainerHeader header = read_header(container);
  head_size_ = header.head_size;
  ByteSpan rest = container.first(head_size_).subspan(sizeof(header));
  const std::size_t index_size =
      sizeof(std::uint64_t) * static_cast<std::size_t>(std::popcount(header.sections));
  if (index_size > rest.size()) throw_corrupt("its index is cut short");
  const std::byte* index = rest.last(index_size).data();
  rest = rest.first(rest.size() - index_size);

  for (std::size_t i = 0; i != section_count; ++i) {
    if ((header.sections & (1U << i)) == 0) continue;
    const std::uint64_t size = word_at(index);
    if (size > rest.size()) throw_corrupt("a section is larger than the message");
    sections_[i] = rest.first(size);
    rest = rest.subspan(size);
    index += sizeof(size);
  }
  if (!rest.empty()) throw_corrupt("its index leaves bytes out");
}

std::vector<std::shared_ptr<Storage>> ContainerReader::load_storages(
    std::span<const std::shared_ptr<Storage>> external, bool zero_copy) const {
  std::vector<std::shared_ptr<Storage>> storages;
  std::vector<std::size_t> copied_sizes;
  std::vector<Transfer> transfers;
  std::size_t offset = head_size_;
  std::size_t externals_used = 0;
  for (Parser in(as_text(section(Section::storages)), "the storage table"); !in.done();) {
    const std::uint64_t size = in.varint();
    const std::uint64_t flags = in.varint();
    in.require(flags <= (is_external | needs_writing));
    const std::byte* source = nullptr;
    if ((flags & is_external) != 0) {
      if (externals_used == external.size() || external[externals_used]->size != size) {
        throw CorruptError(
            "an out-of-band buffer is missing or has the wrong size. Pass the buffers that "
            "buffer_callback got, in their order.");
      }
      const std::shared_ptr<Storage>& given = external[externals_used++];
      if (reinterpret_cast<std::uintptr_t>(given->data) % external_alignment == 0 &&
          (given->writable || zero_copy || (flags & needs_writing) == 0)) {
        storages.push_back(given);
        continue;
      }
      source = given->data;
    } else {
      const std::size_t start = round_up(offset, storage_alignment);
      in.require(start <= container_.size() && size <= container_.size() - start);
      source = container_.data() + start;
      if (std::any_of(container_.data() + offset, source,
                      [](std::byte padding) { return padding != std::byte{0}; })) {
        throw_corrupt("the padding before a tensor is not zero");
      }
      offset = start + size;
    }
    // A container's storages are all inline or all external.
    in.require(externals_used == 0 || offset == head_size_);
    storages.emplace_back();
    copied_sizes.push_back(size);
    transfers.push_back({nullptr, source, size});
  }
  if (offset != container_.size()) throw_corrupt("there are bytes after the last tensor");
  if (externals_used != external.size())
    throw_corrupt("it came with more out-of-band buffers than it uses");
  if (transfers.empty()) return storages;

  const std::vector<std::shared_ptr<Storage>> copies = allocate_storages(copied_sizes);
  std::size_t next = 0;
  for (std::shared_ptr<Storage>& storage : storages) {
    if (storage) continue;
    transfers[next].target = copies[next]->data;
    storage = copies[next++];
  }
  const std::vector<std::uint64_t> checksums = copy_blocks(transfers);
  if (externals_used == 0 &&
      as_text(std::as_bytes(std::span(checksums))) != as_text(section(Section::checksums))) {
    throw_corrupt("a tensor's checksum does not match");
  }
  return storages;
}

}  // namespace ironpickle::internal
