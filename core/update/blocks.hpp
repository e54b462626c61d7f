// A tensor's values in row-major order, cut into blocks of 64 KiB.
//
// An update speaks of that order and never of memory, so the two ends may have different strides.
// A block of a contiguous tensor is used where it is, and any other passes through a buffer.
#pragma once

#include <algorithm>

#include "core/tensor/tensor_view.hpp"
#include "ironpickle/messages/bytes.hpp"

namespace ironpickle::internal {

constexpr std::size_t size_of_block(std::size_t index, std::size_t bytes) {
  return std::min(block_size, bytes - (index * block_size));
}

inline std::size_t bytes_in(const Tensor& tensor) {
  return tensor.size() * size_of(tensor.dtype());
}

/// A tensor's checksum, from those of its blocks.
inline std::uint64_t checksum_of_sums(std::span<const std::uint64_t> sums) {
  return checksum(std::as_bytes(sums));
}

class TensorBlock {
 public:
  /// The tensor must outlive it.
  TensorBlock(const Tensor& tensor, std::size_t index);

  std::span<std::byte> bytes() const { return bytes_; }
  /// Gives the tensor what has been written to `bytes`.
  void store() const;

 private:
  const TensorView* view_;
  std::size_t start_;
  Bytes buffer_;
  std::span<std::byte> bytes_;
};

}  // namespace ironpickle::internal
