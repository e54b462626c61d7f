// A file's digest, and Ed25519 signatures of it. docs/format.md says what they cover.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <string>

#include "core/message/container.hpp"
#include "core/system/digest.hpp"

namespace ironpickle::internal {

/// The file's digest: a hash of every section but the signature, and of the hash of the storages.
Hash hash_of_contents(const std::function<ByteSpan(Section)>& section, const Hash& storages);

class SecretKey {
 public:
  /// Throws SaveError.
  explicit SecretKey(const std::filesystem::path& path);
  SecretKey(const SecretKey&) = delete;
  SecretKey& operator=(const SecretKey&) = delete;
  ~SecretKey();

  /// Fills in the signature section.
  void sign(ContainerWriter& container, const Hash& storages) const;

 private:
  Hash public_{};
  std::array<unsigned char, 64> secret_{};
};

struct Signed {
  /// "ed25519:" and the public key in hex. Empty if there is no signature.
  std::string signer;
  /// What the storages must hash to.
  Hash storages{};
};

/// Throws TrustError if the container has a signature that does not fit its sections.
Signed check_signature(const ContainerReader& container);

[[noreturn]] void throw_changed_since_signed();

}  // namespace ironpickle::internal
