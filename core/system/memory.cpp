#include "core/system/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ironpickle::internal {
namespace {

/// It has no lock, which a fork could leave held.
std::unique_ptr<Mapping> exchange_spare(std::unique_ptr<Mapping> mapping) {
  static std::atomic<Mapping*> spare = nullptr;
  return std::unique_ptr<Mapping>(spare.exchange(mapping.release()));
}

void give_back(Mapping* borrowed) {
  std::unique_ptr<Mapping> mapping(borrowed);
  if (madvise(mapping->data(), mapping->size(), MADV_FREE) == 0) exchange_spare(std::move(mapping));
}

}  // namespace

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

std::optional<Mapping> Mapping::of_file(int descriptor, std::size_t offset, std::size_t size) {
  const std::size_t lead = offset % page_size();
  void* base = mmap(nullptr, lead + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                    descriptor, static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) return std::nullopt;
  Mapping mapping;
  mapping.base_ = static_cast<std::byte*>(base);
  mapping.mapped_ = lead + size;
  mapping.data_ = mapping.base_ + lead;
  mapping.size_ = size;
  return mapping;
}

std::shared_ptr<Mapping> borrow_spare_memory(std::size_t size) {
  std::unique_ptr<Mapping> mapping = exchange_spare(nullptr);
  if (!mapping || mapping->size() < size) {
    mapping.reset();
    mapping = std::make_unique<Mapping>(Mapping::huge(round_up(size, huge_page_size)));
    // Or each data loader that is forked would keep these pages, and the next write would copy
    // them.
    madvise(mapping->data(), mapping->size(), MADV_WIPEONFORK);
  }
  return {mapping.release(), give_back};
}

void copy_past_the_cache(std::byte* to, const std::byte* from, std::size_t size) {
  std::size_t done = 0;
#ifdef __SSE2__
  // An ordinary store first reads the line that it overwrites.
  // NOLINTBEGIN(portability-simd-intrinsics)
  for (; size - done >= 64; done += 64) {
    for (std::size_t at = done; at != done + 64; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
  _mm_sfence();
  // NOLINTEND(portability-simd-intrinsics)
#endif
  std::memcpy(to + done, from + done, size - done);
}

void back_with_huge_page(int descriptor, int read_only, std::size_t offset) {
  constexpr int collapse = 25;  // MADV_COLLAPSE, from Linux 6.1. It needs one page to begin with.
  const Mapping room = Mapping::huge(huge_page_size);
  const auto start = static_cast<off_t>(offset);
  if (pwrite(descriptor, "", 1, start) == 1 &&
      mmap(room.data(), huge_page_size, PROT_READ, MAP_SHARED | MAP_FIXED, read_only, start) !=
          MAP_FAILED) {
    madvise(room.data(), huge_page_size, collapse);
  }
}

bool page_in(std::span<const std::byte> bytes) {
  constexpr int populate_read = 22;  // MADV_POPULATE_READ, which kernels before 5.14 ignore.
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size();
  return madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size(), populate_read) ==
             0 ||
         errno != EFAULT;
}

void prefault(std::span<std::byte> bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.
  if (bytes.size() < 16 * page_size()) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size();
  madvise(bytes.data() - lead, lead + bytes.size(), populate_write);
}

bool prepare_to_throw() {
  constexpr std::size_t enough = std::size_t{16} << 10U;
  // NOLINTBEGIN(*-no-malloc): a nothrow `new` throws inside.
  void* volatile room = std::malloc(enough);
  if (room == nullptr) return false;
  std::free(room);
  // NOLINTEND(*-no-malloc)
  static_cast<void>(std::current_exception());
  return true;
}

void prefer_huge_pages(void* data, std::size_t size) {
  if (size < 2 * huge_page_size) return;
  // The advice covers the first and the last page too. Advice on only part of malloc's mapping
  // would split it in two, and realloc could then not use mremap.
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(data) % page_size();
  madvise(static_cast<std::byte*>(data) - lead, lead + size, MADV_HUGEPAGE);
}

void discard_pages(void* data, std::size_t size) { madvise(data, size, MADV_DONTNEED); }

}  // namespace ironpickle::internal
