// An open file, as the Source of a container. Storages are mapped, so they are verified in place.
#pragma once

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
  std::size_t size() const { return size_; }

  void read(std::size_t offset, std::span<std::byte> bytes) const;
  /// Private, copy-on-write memory, which keeps the file's pages after the file is closed.
  std::shared_ptr<Storage> map(std::size_t offset, std::size_t size) const;

  /// The chunk's `data` must come from `map` or `read`.
  const std::byte* fetch(const Chunk& chunk) const override;

 private:
  std::size_t size_now() const;

  std::filesystem::path name_;
  Descriptor file_;
  std::size_t size_;
};

}  // namespace ironpickle::internal
