#include "core/system/spare_memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>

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

}  // namespace ironpickle::internal
