// The bytes of a package that has been loaded, which are kept so that it can travel on.
//
// Twenty builds of a plugin that links one BLAS are twenty packages that differ in a small part. So
// a package is cut at the edges of its libraries, and the process keeps each distinct piece once.
#pragma once

#include <memory>

#include "plugins/package.hpp"

namespace ironpickle::internal {

class KeptPackage {
 public:
  KeptPackage() = default;
  /// Only one thread at a time may make one. Throws CorruptError.
  explicit KeptPackage(std::string_view bytes);

  /// The views stay valid for as long as this object.
  const Package& contents() const { return contents_; }
  /// Joined, they are the bytes that it was made from.
  std::vector<std::string_view> pieces() const;
  std::size_t size() const { return size_; }

 private:
  /// Returns the kept copy.
  std::string_view add_piece(std::string_view piece);

  std::vector<std::shared_ptr<const std::string>> pieces_;
  std::size_t size_ = 0;
  Package contents_;
};

}  // namespace ironpickle::internal
