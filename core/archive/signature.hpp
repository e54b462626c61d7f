// Secret keys, which sign files. core/message/provenance.hpp checks the signatures.
#pragma once

#include <sodium.h>

#include <array>
#include <filesystem>

#include "core/message/container.hpp"
#include "core/system/digest.hpp"

namespace ironpickle::internal {

/// Bytes that are wiped when they go.
template <std::size_t Size>
struct SecretBytes : std::array<unsigned char, Size> {
  SecretBytes() : std::array<unsigned char, Size>{} {}
  SecretBytes(const SecretBytes&) = delete;
  SecretBytes& operator=(const SecretBytes&) = delete;
  ~SecretBytes() { sodium_memzero(this->data(), Size); }
};

class SecretKey {
 public:
  /// Throws SaveError.
  explicit SecretKey(const std::filesystem::path& path);

  /// Fills in the signature section.
  void sign(ContainerWriter& container, const Hash& storages) const;

 private:
  Hash public_{};
  SecretBytes<crypto_sign_ed25519_SECRETKEYBYTES> secret_;
};

}  // namespace ironpickle::internal
