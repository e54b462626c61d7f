#include <algorithm>

#include "ironpickle/messages/load_options.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/text/key_text.hpp"

namespace ironpickle {
namespace {

/// It never repeats the entry, which may be a secret key in a form that we do not recognise.
std::string explain_bad_entry(const internal::KeyText& entry, std::size_t index) {
  const std::string_view text = entry.view();
  const std::string what = internal::holds_secret_key(text)
                               ? "is a secret key. Pass the public key that keygen printed"
                           : text.empty() ? "is empty"
                                          : "is not a digest or a public key";
  return "entry " + std::to_string(index + 1) + " of trust " + what +
         ". A digest is \"blake2b:\" and a public key \"ed25519:\", each with 64 hex digits.";
}

}  // namespace

Trust::Trust(std::vector<std::string> digests) : digests_(std::move(digests)) {
  for (std::size_t i = 0; i != digests_.size(); ++i) {
    const internal::KeyText entry(digests_[i]);
    if (!entry.is(internal::digest_prefix) && !entry.is(internal::public_key_prefix)) {
      std::ranges::for_each(digests_, internal::wipe);
      throw Error(explain_bad_entry(entry, i));
    }
    digests_[i] = entry.view();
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
