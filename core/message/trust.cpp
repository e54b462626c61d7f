#include <algorithm>

#include "ironpickle/core/load_options.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle {

Trust::Trust(std::vector<std::string> digests) : digests_(std::move(digests)) {
  constexpr std::size_t prefix_size = 8;
  for (const std::string& digest : digests_) {
    if (!(digest.starts_with("blake2b:") || digest.starts_with("ed25519:")) ||
        digest.size() != prefix_size + 64 ||
        digest.find_first_not_of("0123456789abcdef", prefix_size) != std::string::npos) {
      throw Error(
          "cannot trust " +
          (digest.starts_with("ed25519-secret:") ? "a secret key" : internal::quote(digest)) +
          ": a digest is \"blake2b:\" and a public key \"ed25519:\", with 64 lower-case hex "
          "digits.");
    }
  }
}

Trust Trust::all() {
  Trust trust;
  trust.all_ = true;
  return trust;
}

bool Trust::allows(std::string_view digest) const {
  return all_ || std::find(digests_.begin(), digests_.end(), digest) != digests_.end();
}

}  // namespace ironpickle
