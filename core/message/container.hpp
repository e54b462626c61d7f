// The container: the outer layout of every message and file. docs/format.md has the bytes.
//
//   | header | sections | index |  pad  | storage 0 |  pad  | storage 1 |
//   |<-------- the head ------->|
//
// Sections are byte strings: the graph, the type table, the plugins and so on. The index has their
// sizes, and comes after them so that the graph can be written in place before its size is known.
// Storages are the tensors' memory, each at a multiple of 64, so that a mapped file can be used as
// it is.
//
// One checksum in the header covers the head. The storages' checksums are a section of the head. So
// a reader can verify the head alone, and later only the tensors that it wants: see storage_io.hpp.
//
//   ContainerWriter container(out);
//   container.add_section(Section::notes, notes);
//   container.seal(storages);
//   Bytes message = container.take();
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/graph/output.hpp"
#include "core/message/storage_io.hpp"

namespace ironpickle::internal {

inline constexpr std::uint16_t format_version = 1;
inline constexpr std::array<char, 4> container_magic{'\x89', 'I', 'P', 'K'};

/// In their order in the container.
enum class Section : std::uint8_t {
  graph,
  types,
  code,
  tensors,
  python,
  plain,
  names,
  notes,
  connection,
  storages,
  checksums,
  signature,
};
inline constexpr std::size_t section_count = 12;
inline constexpr std::size_t signature_section_size = 128;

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

/// Throws CorruptError if these first bytes, however few, show that they are not a container's.
void require_magic(ByteSpan start);

/// Covers every byte of the head but those of the checksum itself.
std::uint64_t head_checksum(ByteSpan head);

class ContainerWriter {
 public:
  /// Sections are written to `out` in their order, each followed by `end_section`.
  explicit ContainerWriter(Output& out) : out_(&out) { restart(); }
  /// Empties `out`, for another container.
  void restart();

  void end_section(Section section) {
    const std::size_t size = out_->size() - section_start_;
    if (size == 0) return;
    sizes_[static_cast<std::size_t>(section)] = size;
    present_ |= static_cast<std::uint16_t>(1U << static_cast<unsigned>(section));
    section_start_ += size;
  }
  void add_section(Section section, std::string_view bytes) {
    if (bytes.empty()) return;
    out_->append(as_bytes(bytes));
    end_section(section);
  }

  /// Adds those of another container that come before its storages'.
  template <class Container>
  void add_sections_of(Container& other) {
    for (std::size_t i = 0; i != static_cast<std::size_t>(Section::storages); ++i)
      add_section(static_cast<Section>(i), as_text(other.section(static_cast<Section>(i))));
  }

  /// Adds the last sections and the index, and so fixes `size()`. With `external`, the storages'
  /// bytes travel beside the container, and have no checksums.
  void seal(std::vector<StoragePart> storages, bool external = false, bool is_signed = false);
  std::size_t size() const { return total_size_; }
  const std::vector<StoragePart>& storages() const { return storages_; }
  void forget_storages() { storages_.clear(); }

  /// For storages that are not in memory. It must outlive the write.
  void read_storages_with(const Supply& supply) { supply_ = &supply; }

  /// Fills in the signature section, given the hash of the storages.
  using Sign = std::function<void(const Hash&)>;

  // After `seal`, call one of these three.

  void write_to(Sink& sink, const Sign& sign = {}, const Progress& progress = {});
  /// `target` has `size()` bytes.
  void write_to(std::byte* target);
  /// Grows the buffer that holds the head, which is therefore not copied.
  Bytes take();

  std::span<std::byte> section(Section which);

 private:
  void fill(std::byte* container);
  /// Completes the header, once the rest of the head is final.
  void stamp();

  Output* out_;
  std::array<std::uint64_t, section_count> sizes_;
  std::uint16_t present_ = 0;
  std::size_t section_start_ = 0;
  std::size_t head_size_ = 0;
  std::size_t total_size_ = 0;
  std::vector<StoragePart> storages_;
  std::vector<Place> places_;
  const Supply* supply_ = nullptr;
};

class ContainerReader {
 public:
  /// Verifies all but the storages. Throws CorruptError or IncompatibleError.
  explicit ContainerReader(ByteSpan container) : ContainerReader(container, container.size()) {}
  /// For a container of which only the start is in memory. That must hold its head.
  ContainerReader(ByteSpan start, std::size_t size);

  std::size_t size() const { return size_; }
  /// As much of the container as is in memory.
  ByteSpan start() const { return start_; }
  /// Empty if the container lacks it.
  ByteSpan section(Section which) const {
    const auto index = static_cast<std::size_t>(which);
    return (present_ & (1U << index)) != 0 ? start_.subspan(bounds_[index][0], bounds_[index][1])
                                           : ByteSpan();
  }

  bool has_tensors() const {
    return head_size_ != size_ || !section(Section::tensors).empty() ||
           !section(Section::storages).empty();
  }

  struct Table {
    std::vector<Place> places;
    bool external = false;
  };
  Table storage_table() const;

  /// Verified copies of the inline storages, or else the `external` ones. One of those is copied
  /// only if it is misaligned, or if it is read-only and must be writable, and `zero_copy` is not
  /// set.
  Storages load_storages(std::span<const std::shared_ptr<Storage>> external = {},
                         bool zero_copy = false) const;
  /// Makes `load_storages` give these, which the caller has read and verified.
  void use_storages(Storages storages) { storages_ = std::move(storages); }

 private:
  ByteSpan start_;
  std::size_t size_;
  std::size_t head_size_ = 0;
  std::uint16_t present_ = 0;
  /// The offset and the size of each section that is present.
  std::array<std::array<std::size_t, 2>, section_count> bounds_;
  Storages storages_;
};

}  // namespace ironpickle::internal
