#include "core/message/provenance.hpp"

#include <sodium.h>

namespace ironpickle::internal {
namespace {

[[noreturn]] void throw_changed_since_signed() {
  throw TrustError(
      "the file was changed after it was signed, and its checksums were made to fit. Get it again "
      "from its signer.");
}

Hash contents_of(const ContainerReader& container, const Hash& storages) {
  return hash_of_contents([&](Section which) { return container.section(which); }, storages);
}

}  // namespace

Hash hash_of_contents(const std::function<ByteSpan(Section)>& section, const Hash& storages) {
  // A plugin's package never begins with this label, so no file can have a plugin's digest.
  std::string summary = "ironpickle archive 1";
  const auto add = [&](const Hash& hash) { summary.append(hash.begin(), hash.end()); };
  for (std::size_t i = 0; i != static_cast<std::size_t>(Section::signature); ++i)
    add(hash_of(section(static_cast<Section>(i))));
  add(storages);
  return hash_of(as_bytes(summary));
}

std::string digest_of(const ContainerReader& container, const Hash& storages) {
  return digest_text(contents_of(container, storages));
}

void Signed::require(const Hash& found) const {
  if (found != storages) throw_changed_since_signed();
}

std::string Signed::describe() const {
  return signer.empty() ? "It is not signed." : "It is signed by " + signer + ".";
}

Signed check_signature(const ContainerReader& container) {
  const ByteSpan bytes = container.section(Section::signature);
  if (bytes.empty()) return {};
  SignatureSection stored{};
  if (bytes.size() != sizeof(stored)) throw_corrupt("its signature has the wrong size");
  std::memcpy(&stored, bytes.data(), sizeof(stored));
  const Hash contents = contents_of(container, stored.storages);
  if (crypto_sign_ed25519_verify_detached(stored.signature.data(), contents.data(), contents.size(),
                                          stored.key.data()) != 0) {
    throw_changed_since_signed();
  }
  return {std::string(public_key_prefix) + hex(stored.key), stored.storages};
}

bool is_vouched_for(const ContainerReader& container, const Signed& signature, const Trust& trust,
                    const std::function<Hash()>& hash_storages) {
  if (std::ranges::count(trust.entries(), signature.signer) != 0) {
    signature.require(hash_storages());
    return true;
  }
  return lists_any(trust, digest_prefix) && trust.allows(digest_of(container, hash_storages()));
}

void throw_not_vouched_for(const std::string& what, const Signed& signature,
                           const std::string& code) {
  throw TrustError("trust names a key, and no key in it has signed " + what + ". " +
                   signature.describe() +
                   " Get it from the key's owner, or if you trust it, add its signer's key or its "
                   "own digest. To decide only which plugins may run, list their digests and no "
                   "key." +
                   (code.empty() ? "" : " It would run:" + code));
}

}  // namespace ironpickle::internal
