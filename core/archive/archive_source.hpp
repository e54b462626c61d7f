// Where the bytes of an open archive are: in a local file, or behind a function that reads ranges.
#pragma once

#include <filesystem>
#include <memory>

#include "core/message/storage_io.hpp"

namespace ironpickle::internal {

/// Threads may share one. Every function throws LoadError.
class ArchiveSource {
 public:
  virtual ~ArchiveSource() = default;

  /// For errors.
  virtual const std::filesystem::path& name() const = 0;
  /// When it was opened.
  virtual std::size_t size() const = 0;

  virtual void read(std::size_t offset, std::span<std::byte> bytes) const = 0;
  /// For one pass over these places, which are in the order of the file.
  virtual std::unique_ptr<Source> begin_pass(std::span<const Place> places) const = 0;

  /// Storages in one private, copy-on-write mapping, which outlives the open file. The places are
  /// in the order of the file.
  virtual Storages map(std::span<const Place> places) const = 0;

  /// Says so if the file has been written to since it was opened. This only explains a failed
  /// check: it is the checksums that notice a change.
  virtual void require_unchanged() const {}

 protected:
  [[noreturn]] void throw_changed() const {
    throw CorruptError(quote(name().string()) +
                       " has been rewritten or cut short since it was opened. Open it again once "
                       "its writer has finished.");
  }
};

}  // namespace ironpickle::internal
