// Who vouches for a whole container: the key that has signed it, or a caller who lists its digest.
// docs/format.md says what a digest and a signature cover.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "core/message/container.hpp"
#include "core/system/digest.hpp"
#include "ironpickle/messages/load_options.hpp"
#include "reflect/text/key_text.hpp"

namespace ironpickle::internal {

struct SignatureSection {
  Hash key;
  Hash storages;
  std::array<unsigned char, 64> signature;
};
static_assert(sizeof(SignatureSection) == signature_section_size);

/// What is signed: a hash of every section but the signature, and of the hash of the storages.
Hash hash_of_contents(const std::function<ByteSpan(Section)>& section, const Hash& storages);
/// The same, as `Trust` takes it.
std::string digest_of(const ContainerReader& container, const Hash& storages);

struct Signed {
  /// "ed25519:" and the public key in hex. Empty if there is no signature.
  std::string signer;
  /// What the storages must hash to.
  Hash storages{};

  /// Throws TrustError if they hash to something else.
  void require(const Hash& found) const;
  /// A sentence for an error.
  std::string describe() const;
};

/// Throws TrustError if the container has a signature that does not fit its sections.
Signed check_signature(const ContainerReader& container);

inline bool lists_any(const Trust& trust, std::string_view prefix) {
  return std::ranges::any_of(trust.entries(),
                             [&](const std::string& entry) { return entry.starts_with(prefix); });
}

/// Whoever names a key wants only what is vouched for, even if it has no code.
inline bool names_a_key(const Trust& trust) {
  return !trust.entries().empty() && lists_any(trust, public_key_prefix);
}

/// Whether `trust` lists the container's signer or its digest. `hash_storages` is called at most
/// once, and not if the answer is plainly no.
bool is_vouched_for(const ContainerReader& container, const Signed& signature, const Trust& trust,
                    const std::function<Hash()>& hash_storages);

/// For a caller who names a key. `what` is the file or the message, and `code` lists what it would
/// run.
[[noreturn]] void throw_not_vouched_for(const std::string& what, const Signed& signature,
                                        const std::string& code = "");

}  // namespace ironpickle::internal
