#include "core/system/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ironpickle::internal {

#ifdef __x86_64__
std::uint64_t checksum_avx2(const void* data, std::size_t size);
void add_to_checksum_avx2(void* state, const void* data, std::size_t size);
#endif

std::uint64_t checksum(ByteSpan bytes) {
#ifdef __x86_64__
  if (bytes.size() > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2")) {
    return checksum_avx2(bytes.data(), bytes.size());
  }
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::uint64_t checksum_of_all(std::span<const ByteSpan> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const ByteSpan piece : pieces) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
      add_to_checksum_avx2(&state, piece.data(), piece.size());
      continue;
    }
#endif
    XXH3_64bits_update(&state, piece.data(), piece.size());
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace ironpickle::internal
