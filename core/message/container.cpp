#include "core/message/container.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "core/system/checksum.hpp"
#include "core/system/memory.hpp"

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

template <class Visitor>
void for_each_bit(unsigned mask, Visitor visitor) {
  for (; mask != 0; mask &= mask - 1) visitor(static_cast<std::size_t>(std::countr_zero(mask)));
}

/// Puts storages one after another.
struct Placer {
  std::size_t end;
  std::size_t blocks = 0;

  Place add(std::size_t size, bool writable) {
    const std::size_t offset = round_up(end, storage_alignment);
    const Place place{offset, size, offset - end, blocks, writable};
    end = offset + size;
    blocks += blocks_in(size);
    return place;
  }
};

/// Out-of-band buffers have no checksums, so only those that cannot be used in place are read.
Storages adopt_external(std::span<const Place> places,
                        std::span<const std::shared_ptr<Storage>> given, bool zero_copy) {
  Storages storages(given.begin(), given.end());
  Storages unusable;
  for (std::size_t i = 0; i != storages.size(); ++i) {
    if (reinterpret_cast<std::uintptr_t>(storages[i]->data) % external_alignment != 0 ||
        (places[i].needs_writing && !storages[i]->writable && !zero_copy))
      unusable.push_back(std::move(storages[i]));
  }
  const Storages copies = copy_storages(unusable);
  auto next = copies.begin();
  for (std::shared_ptr<Storage>& storage : storages) {
    if (!storage) storage = *next++;
  }
  return storages;
}

ContainerHeader read_header(ByteSpan start, std::size_t size) {
  ContainerHeader header{};
  if (start.empty()) throw_corrupt("it is empty");
  start.size() >= sizeof(header) ? std::memcpy(&header, start.data(), sizeof(header))
                                 : std::memcpy(&header, start.data(), start.size());
  require_magic(start);
  if (start.size() < sizeof(header) || header.total_size != size) {
    throw_corrupt("it has " + std::to_string(size) + " bytes, and " +
                  (start.size() < sizeof(header)
                       ? "its header alone needs more"
                       : "its header says " + std::to_string(header.total_size)));
  }
  if (header.head_size < sizeof(header) || header.head_size > start.size() ||
      head_checksum(start.first(header.head_size)) != header.checksum) {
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

void require_magic(ByteSpan start) {
  if (start.size() >= container_magic.size() &&
      std::memcmp(start.data(), container_magic.data(), container_magic.size()) != 0) {
    throw CorruptError(
        "this is not ironpickle data: it does not begin with the format's signature. "
        "Pass the bytes that dumps gave, in the language that wrote them.");
  }
}

std::uint64_t head_checksum(ByteSpan head) {
  return checksum(head.subspan(offsetof(ContainerHeader, head_size))) ^ word_at(head.data());
}

void ContainerWriter::restart() {
  out_->clear();
  out_->extend(sizeof(ContainerHeader));
  section_start_ = sizeof(ContainerHeader);
  present_ = 0;
}

void ContainerWriter::seal(std::vector<StoragePart> storages, bool external, bool is_signed) {
  std::size_t blocks = 0;
  for (const StoragePart& part : storages) {
    out_->varint(part.storage->size);
    out_->varint((external ? is_external : 0) | (part.needs_writing ? needs_writing : 0));
    blocks += external ? 0 : blocks_in(part.storage->size);
  }
  end_section(Section::storages);
  out_->extend(blocks * sizeof(std::uint64_t));
  end_section(Section::checksums);
  out_->extend(is_signed ? signature_section_size : 0);
  end_section(Section::signature);
  for_each_bit(present_, [&](std::size_t i) { detail::write_raw(*out_, sizes_[i]); });

  head_size_ = out_->size();
  Placer placer{head_size_};
  places_.clear();
  for (const StoragePart& part : storages) {
    if (!external) places_.push_back(placer.add(part.storage->size, part.needs_writing));
  }
  total_size_ = placer.end;
  storages_ = std::move(storages);
}

std::span<std::byte> ContainerWriter::section(Section which) {
  const auto index = static_cast<std::size_t>(which);
  std::size_t offset = sizeof(ContainerHeader);
  for_each_bit(present_ & ((1U << index) - 1), [&](std::size_t i) { offset += sizes_[i]; });
  return {out_->data() + offset, (present_ & (1U << index)) != 0 ? sizes_[index] : 0};
}

void ContainerWriter::write_to(Sink& sink, const Sign& sign, const Progress& progress) {
  const Hash storages = write_storages(sink, places_, storages_, section(Section::checksums),
                                       {.hashed = sign != nullptr,
                                        .progress = progress,
                                        .supply = supply_ != nullptr ? *supply_ : Supply()});
  if (sign) sign(storages);
  stamp();
  sink.write_head({out_->data(), head_size_});
}

void ContainerWriter::write_to(std::byte* target) {
  prefer_huge_pages(target, total_size_);
  fill(target);
}

Bytes ContainerWriter::take() {
  out_->extend(total_size_ - head_size_);
  fill(out_->data());
  storages_.clear();
  return out_->take();
}

void ContainerWriter::fill(std::byte* container) {
  MemorySink sink(container);
  if (!places_.empty()) return write_to(sink);
  // Most messages are only a head, and are too small to pay for an allocation or a virtual call.
  stamp();
  sink.write_head({out_->data(), head_size_});
}

void ContainerWriter::stamp() {
  std::byte* head = out_->data();
  const auto put = [&](std::size_t offset, std::uint64_t word) {
    std::memcpy(head + offset, &word, sizeof(word));
  };
  put(0, std::bit_cast<std::uint32_t>(container_magic) | (std::uint64_t{format_version} << 32U) |
             (std::uint64_t{present_} << 48U));
  put(offsetof(ContainerHeader, head_size), head_size_);
  put(offsetof(ContainerHeader, total_size), total_size_);
  put(offsetof(ContainerHeader, checksum), head_checksum({head, head_size_}));
}

ContainerReader::ContainerReader(ByteSpan start, std::size_t size) : start_(start), size_(size) {
  const ContainerHeader header = read_header(start, size);
  head_size_ = header.head_size;
  present_ = header.sections;
  std::size_t index_size = 0;
  for_each_bit(present_, [&](std::size_t /*section*/) { index_size += sizeof(std::uint64_t); });
  if (index_size > head_size_ - sizeof(header)) throw_corrupt("its index is cut short");

  const std::size_t end = head_size_ - index_size;
  const std::byte* index = start.data() + end;
  std::size_t offset = sizeof(header);
  for_each_bit(present_, [&](std::size_t i) {
    const std::uint64_t length = word_at(index);
    if (length > end - offset) throw_corrupt("a section is larger than the message");
    bounds_[i] = {offset, length};
    offset += length;
    index += sizeof(length);
  });
  if (offset != end) throw_corrupt("its index leaves bytes out");
}

ContainerReader::Table ContainerReader::storage_table() const {
  Table table;
  Placer placer{head_size_};
  for (Parser in(as_text(section(Section::storages)), "the storage table"); !in.done();) {
    const std::uint64_t size = in.varint();
    const std::uint64_t flags = in.varint();
    if (table.places.empty()) table.external = (flags & is_external) != 0;
    in.require(flags <= (is_external | needs_writing) &&
               table.external == ((flags & is_external) != 0) && (table.external || size <= size_));
    const bool writable = (flags & needs_writing) != 0;
    table.places.push_back(table.external ? Place{0, size, 0, 0, writable}
                                          : placer.add(size, writable));
    in.require(placer.end <= size_);
  }
  if (placer.end != size_) throw_corrupt("there are bytes after the last tensor");
  if (section(Section::checksums).size() != placer.blocks * sizeof(std::uint64_t))
    throw_corrupt("it lacks a tensor's checksum");
  return table;
}

Storages ContainerReader::load_storages(std::span<const std::shared_ptr<Storage>> external,
                                        bool zero_copy) const {
  if (!has_tensors() && external.empty()) return {};
  if (!storages_.empty()) return storages_;
  const auto [places, are_external] = storage_table();
  const auto has_size = [](const Place& place, const auto& given) {
    return place.size == given->size;
  };
  if (are_external ? !std::ranges::equal(places, external, has_size) : !external.empty()) {
    throw CorruptError(
        "an out-of-band buffer is missing, is left over or has the wrong size. Pass the buffers "
        "that buffer_callback got, in their order.");
  }
  if (are_external) return adopt_external(places, external, zero_copy);

  Storages storages = allocate_for(places);
  read_storages(MemorySource(start_.data()), places, storages, section(Section::checksums));
  return storages;
}

}  // namespace ironpickle::internal
