#include "core/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

namespace ironpickle::internal {

std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

Mapping::Mapping(std::size_t size, std::size_t slack, int flags)
    : mapped_(size + slack), size_(size) {
  void* base =
      mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  base_ = data_ = static_cast<std::byte*>(base);
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, mapped_);
}

Mapping Mapping::huge(std::size_t size) {
  Mapping mapping(size, huge_page_size, 0);
  const auto base = reinterpret_cast<std::uintptr_t>(mapping.base_);
  mapping.data_ += round_up(base, huge_page_size) - base;
  madvise(mapping.data_, size, MADV_HUGEPAGE);
  return mapping;
}

Mapping Mapping::stack(std::size_t size) {
  Mapping mapping(round_up(size, page_size()), page_size(), MAP_STACK | MAP_NORESERVE);
  if (mprotect(mapping.base_, page_size(), PROT_NONE) != 0) throw std::bad_alloc();
  mapping.data_ += page_size();
  return mapping;
}

void prefer_huge_pages(void* data, std::size_t size) {
  if (size < 2 * huge_page_size) return;
  // Whole pages on both sides: advice on part of malloc's mapping would split it, and stop mremap.
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(data) % page_size();
  madvise(static_cast<std::byte*>(data) - lead, lead + size, MADV_HUGEPAGE);
}

void discard_pages(void* data, std::size_t size) { madvise(data, size, MADV_DONTNEED); }

}  // namespace ironpickle::internal
