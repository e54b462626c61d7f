// An archive that is read range by range, such as a Python file object or an object in a store.
//
// Each read may be a request over a network. So a pass reads nothing but its places, and joins
// those that are next to each other into large requests.
#pragma once

#include "core/archive/archive_source.hpp"

namespace ironpickle::internal {

class RangeSource final : public ArchiveSource {
 public:
  /// Gives the bytes at an offset: as many as it is asked for, or fewer if the file has ended.
  using ReadRange = std::function<std::shared_ptr<Storage>(std::size_t offset, std::size_t size)>;

  /// A pass asks for at most about `request_size` bytes at a time.
  RangeSource(std::filesystem::path name, std::size_t size, std::size_t request_size,
              ReadRange read)
      : name_(std::move(name)), size_(size), request_size_(request_size), read_(std::move(read)) {}

  const std::filesystem::path& name() const override { return name_; }
  std::size_t size() const override { return size_; }

  void read(std::size_t offset, std::span<std::byte> bytes) const override;
  std::unique_ptr<Source> begin_pass(std::span<const Place> places) const override;
  /// It always throws.
  Storages map(std::span<const Place> places) const override;

 private:
  class Pass;
  std::shared_ptr<Storage> request(std::size_t offset, std::size_t size) const;

  std::filesystem::path name_;
  std::size_t size_;
  std::size_t request_size_;
  ReadRange read_;
};

}  // namespace ironpickle::internal
