// An archive in a local file.
//
// It is read with pread, straight into the storages. Copying from a mapping would raise SIGBUS if
// the file were cut short meanwhile, and even the pages that a private mapping has copied are lost
// in a cut. So a file is mapped only for a caller who asks for that.
#pragma once

#include <ctime>

#include "core/archive/archive_source.hpp"
#include "core/system/file.hpp"

namespace ironpickle::internal {

class FileSource final : public ArchiveSource {
 public:
  explicit FileSource(const std::filesystem::path& path);
  FileSource(Descriptor file, std::filesystem::path name);

  const std::filesystem::path& name() const override { return name_; }
  std::size_t size() const override { return opened_.size; }

  void read(std::size_t offset, std::span<std::byte> bytes) const override;
  std::unique_ptr<Source> begin_pass(std::span<const Place> places) const override;
  Storages map(std::span<const Place> places) const override;
  void require_unchanged() const override;

 private:
  struct State {
    std::size_t size;
    std::pair<std::time_t, std::int64_t> modified;

    bool operator==(const State&) const = default;
  };
  State state() const;

  std::filesystem::path name_;
  Descriptor file_;
  State opened_;
};

}  // namespace ironpickle::internal
