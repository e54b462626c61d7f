// BLAKE2b-256, through libsodium. Unlike a checksum, such a hash holds against deliberate changes.
#pragma once

#include <array>
#include <string>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

using Hash = std::array<unsigned char, 32>;

/// Must come before any other call to libsodium. Throws Error.
void start_sodium();

Hash hash_of(ByteSpan bytes);
std::string hex(const Hash& bytes);
/// "blake2b:" and the hash in hex.
std::string digest_text(const Hash& hash);

}  // namespace ironpickle::internal
