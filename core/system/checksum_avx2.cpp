// Compiled for AVX2. It includes no header of ours, since the linker could pick this file's AVX2
// copy of an inline function for the whole library.
#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ironpickle::internal {

std::uint64_t checksum_avx2(const void* data, std::size_t size) {
  return XXH3_64bits(data, size);
}  // NOLINT(misc-use-internal-linkage)

void add_to_checksum_avx2(void* state, const void* data, std::size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), data, size);
}

}  // namespace ironpickle::internal
