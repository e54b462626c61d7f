#include "core/system/digest.hpp"

#include <sodium.h>

namespace ironpickle::internal {

void start_sodium() {
  static const bool ready = sodium_init() >= 0;
  if (!ready) throw Error("libsodium could not start, so nothing can be hashed or signed.");
}

Hash hash_of(ByteSpan bytes) {
  start_sodium();
  Hash hash{};
  crypto_generichash_blake2b(hash.data(), hash.size(),
                             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                             nullptr, 0);
  return hash;
}

std::string hex(const Hash& bytes) {
  std::array<char, (2 * sizeof(Hash)) + 1> text{};
  return sodium_bin2hex(text.data(), text.size(), bytes.data(), bytes.size());
}

std::string digest_text(const Hash& hash) { return "blake2b:" + hex(hash); }

}  // namespace ironpickle::internal
