#include <algorithm>

#include "ironpickle/core/load_options.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle {

Trust::Trust(std::vector<std::string> digests) : digests_(std::move(digests)) {
  constexpr std::string_view prefix = "blake2b:";
  for (const std::string& digest : digests_) {
    if (!digest.starts_with(prefix) || digest.size() != prefix.size() + 64 ||
        digest.find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos) {
      throw Error(
          "cannot trust " + internal::quote(digest) +
          ": a digest is \"blake2b:\" and 64 lower-case hex digits, as Plugin::digest() gives it.");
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
