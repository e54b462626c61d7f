// Compiled for AVX2. It includes nothing of ours, so that no shared inline function is.
#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ironpickle::internal {

std::uint64_t checksum_avx2(const void* data, std::size_t size) {
  return XXH3_64bits(data, size);
}  // NOLINT(misc-use-internal-linkage)

}  // namespace ironpickle::internal
