// The memory that holds a message.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "ironpickle/reflect/visibility.hpp"

namespace ironpickle {

/// A contiguous range of bytes that owns its memory. Unlike a vector, it grows without zeroing.
class IRONPICKLE_API Bytes {
 public:
  Bytes() = default;
  /// Copies `source`.
  explicit Bytes(std::span<const std::byte> source);
  Bytes(const Bytes& other) : Bytes(std::span(other.data_, other.size_)) {}
  Bytes(Bytes&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Bytes& operator=(Bytes other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Bytes();

  /// Keeps the bytes that fit. Those that are added have no defined value.
  void resize(std::size_t size);

  std::byte* data() { return data_; }
  const std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  std::byte* begin() { return data_; }
  std::byte* end() { return data_ + size_; }
  const std::byte* begin() const { return data_; }
  const std::byte* end() const { return data_ + size_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ironpickle
