// Unsigned LEB128: seven bits in each byte, lowest first, with the top bit set in all but the last.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

inline constexpr std::size_t max_varint_size = 10;

/// Returns the end of what it wrote.
inline std::byte* put_varint(std::byte* to, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) *to++ = static_cast<std::byte>(value | 0x80U);
  *to = static_cast<std::byte>(value);
  return to + 1;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
