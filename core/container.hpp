// The envelope of every message: a header, sections, and aligned storages, all under checksums.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/output.hpp"
#include "core/tensor_table.hpp"

namespace ironpickle::internal {

inline constexpr std::uint16_t format_version = 1;
inline constexpr std::array<char, 4> container_magic{'\x89', 'I', 'P', 'K'};

/// In their order in the container.
enum class Section : std::uint8_t { graph, types, code, tensors, pickle, storages, checksums };
inline constexpr std::size_t section_count = 7;

/// The same in every format version, so that damage is told apart from a newer version.
struct ContainerHeader {
  std::array<char, 4> magic;
  std::uint16_t version;
  /// One bit for each section that is present.
  std::uint16_t sections;
  std::uint64_t checksum;
  /// The head is all that comes before the storages.
  std::uint64_t head_size;
  std::uint64_t total_size;
};

/// Covers every byte of the head but those of the checksum itself.
std::uint64_t head_checksum(ByteSpan head);

class ContainerWriter {
 public:
  /// Sections are written to `out` in their order, each followed by `end_section`.
  explicit ContainerWriter(Output& out);
  void end_section(Section section);

  /// Adds the last sections, and returns the container's size. With `external`, the storages'
  /// bytes travel beside the container, and the transport answers for them.
  std::size_t seal(std::vector<StoragePart> storages, bool external);

  /// One of these ends the work. `target` has the size that `seal` gave.
  void write_to(std::byte* target);
  Bytes take();

 private:
  void fill(std::byte* container);

  Output* out_;
  std::array<std::uint64_t, section_count> sizes_{};
  std::size_t section_start_;
  std::size_t checksums_start_ = 0;
  std::size_t head_size_ = 0;
  std::size_t total_size_ = 0;
  std::vector<StoragePart> inline_storages_;
};

class ContainerReader {
 public:
  /// Verifies all but the storages. Throws CorruptError or IncompatibleError.
  explicit ContainerReader(ByteSpan container);

  std::size_t size() const { return container_.size(); }
  /// Empty if the container lacks it.
  ByteSpan section(Section which) const { return sections_[static_cast<std::size_t>(which)]; }

  /// Verified copies of the inline storages. An external one is used in place if it is aligned, and
  /// writable where that is needed, or `zero_copy` is set.
  Storages load_storages(std::span<const std::shared_ptr<Storage>> external = {},
                         bool zero_copy = false) const;

 private:
  ByteSpan container_;
  std::size_t head_size_ = 0;
  std::array<ByteSpan, section_count> sections_;
};

}  // namespace ironpickle::internal
