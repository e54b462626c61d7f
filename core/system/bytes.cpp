#include "ironpickle/messages/bytes.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/system/memory.hpp"

// realloc grows a large message by remapping it, with no copy.
// NOLINTBEGIN(*-no-malloc)
namespace ironpickle {

Bytes::Bytes(std::span<const std::byte> source) {
  resize(source.size());
  std::copy(source.begin(), source.end(), data_);
}

Bytes::~Bytes() { std::free(data_); }

void Bytes::resize(std::size_t size) {
  // A modest shrink keeps the block. glibc sets its mmap threshold from the blocks that are freed,
  // so after a smaller one it would map, and fault in, the buffer of every later message afresh.
  if (size > size_ || size < size_ / 4) {
    void* moved = std::realloc(data_, std::max<std::size_t>(size, 1));
    if (moved == nullptr) throw std::bad_alloc();
    data_ = static_cast<std::byte*>(moved);
    internal::prefer_huge_pages(data_, size);
  }
  size_ = size;
}

}  // namespace ironpickle
// NOLINTEND(*-no-malloc)
