// An open file, as the Source of a container.
//
// It is read with pread, straight into the storages. Copying from a mapping would raise SIGBUS if
// the file were cut short meanwhile, and even the pages that a private mapping has copied are lost
// in a cut. So a file is mapped only for a caller who asks for that.
#pragma once

#include <ctime>

#include "core/message/storage_io.hpp"
#include "core/system/file.hpp"

namespace ironpickle::internal {

/// Every function throws LoadError.
class FileSource final : public Source {
 public:
  explicit FileSource(const std::filesystem::path& path);
  /// `name` is for errors.
  FileSource(Descriptor file, std::filesystem::path name);

  const std::filesystem::path& name() const { return name_; }
  /// When it was opened.
  std::size_t size() const { return opened_.size; }

  void read(std::size_t offset, std::span<std::byte> bytes) const;
  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override;

  /// Storages in one private, copy-on-write mapping, which outlives the open file. The places are
  /// in the order of the file.
  Storages map(std::span<const Place> places) const;

  /// Says so if the file has been written to since it was opened. This only explains a failed
  /// check: it is the checksums that notice a change.
  void require_unchanged() const;

 private:
  struct State {
    std::size_t size;
    std::pair<std::time_t, std::int64_t> modified;

    bool operator==(const State&) const = default;
  };
  State state() const;
  [[noreturn]] void throw_changed() const;

  std::filesystem::path name_;
  Descriptor file_;
  State opened_;
};

/// For storages from `FileSource::map`, which are verified where they are.
class MappedSource final : public Source {
 public:
  explicit MappedSource(const FileSource& file) : file_(&file) {}

  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override;

 private:
  const FileSource* file_;
};

}  // namespace ironpickle::internal
