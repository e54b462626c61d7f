#include "core/archive/signature.hpp"

#include <sodium.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "core/system/atomic_file.hpp"
#include "ironpickle/core/archive.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::string_view secret_prefix = "ed25519-secret:";

struct SignatureSection {
  Hash key;
  Hash storages;
  std::array<unsigned char, crypto_sign_ed25519_BYTES> signature;
};
static_assert(sizeof(SignatureSection) == signature_section_size);

/// Strips what editors and shells add to a key file: byte order marks, line ends, blanks, and the
/// zero bytes of UTF-16.
std::string printable(std::string text) {
  std::erase_if(text, [](char one) { return one <= ' ' || one > '~'; });
  for (char& one : text) one = static_cast<char>(std::tolower(one));
  return text;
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

SecretKey::SecretKey(const std::filesystem::path& path) {
  start_sodium();
  if (path.native().find(secret_prefix) != std::string::npos)
    throw SaveError("sign was given the secret key itself. Pass the path of its file.");
  const std::optional<std::string> file = try_read_file(path);
  if (!file) fail_on<SaveError>("read the key", path, "Pass the file that keygen wrote.");
  const std::string text = printable(*file);
  Hash seed{};
  if (!text.starts_with(secret_prefix) || text.size() != secret_prefix.size() + (2 * seed.size()) ||
      sodium_hex2bin(seed.data(), seed.size(), &text[secret_prefix.size()], 2 * seed.size(),
                     nullptr, nullptr, nullptr) != 0) {
    throw SaveError(quote(path.string()) +
                    (text.starts_with("ed25519:") ? " holds a public key, which cannot sign."
                                                  : " does not hold a secret key.") +
                    " Pass the file that keygen wrote.");
  }
  crypto_sign_ed25519_seed_keypair(public_.data(), secret_.data(), seed.data());
  sodium_memzero(seed.data(), seed.size());
}

SecretKey::~SecretKey() { sodium_memzero(secret_.data(), secret_.size()); }

void SecretKey::sign(ContainerWriter& container, const Hash& storages) const {
  const Hash contents = hash_of_contents(
      [&](Section which) -> ByteSpan { return container.section(which); }, storages);
  SignatureSection made{public_, storages, {}};
  crypto_sign_ed25519_detached(made.signature.data(), nullptr, contents.data(), contents.size(),
                               secret_.data());
  std::memcpy(container.section(Section::signature).data(), &made, sizeof(made));
}

Signed check_signature(const ContainerReader& container) {
  const ByteSpan bytes = container.section(Section::signature);
  if (bytes.empty()) return {};
  SignatureSection stored{};
  if (bytes.size() != sizeof(stored)) throw_corrupt("its signature has the wrong size");
  std::memcpy(&stored, bytes.data(), sizeof(stored));
  const Hash contents =
      hash_of_contents([&](Section which) { return container.section(which); }, stored.storages);
  if (crypto_sign_ed25519_verify_detached(stored.signature.data(), contents.data(), contents.size(),
                                          stored.key.data()) != 0) {
    throw_changed_since_signed();
  }
  return {"ed25519:" + hex(stored.key), stored.storages};
}

void throw_changed_since_signed() {
  throw TrustError(
      "the file was changed after it was signed, and its checksums were made to fit. Get it again "
      "from its signer.");
}

}  // namespace ironpickle::internal

std::string ironpickle::generate_key(const std::filesystem::path& path) {
  internal::start_sodium();
  internal::Hash seed{};
  internal::Hash key{};
  std::array<unsigned char, crypto_sign_ed25519_SECRETKEYBYTES> secret{};
  randombytes_buf(seed.data(), seed.size());
  crypto_sign_ed25519_seed_keypair(key.data(), secret.data(), seed.data());

  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) {
    errno = EEXIST;
    internal::fail_on<SaveError>("write", path, "A key is never replaced. Choose another name.");
  }
  internal::AtomicFile file(path, false, S_IRUSR | S_IWUSR);
  if (!file.descriptor().write_all(std::string(internal::secret_prefix) + internal::hex(seed) +
                                   "\n"))
    internal::fail_on<SaveError>("write", path, "Choose another place for the key.");
  file.commit();
  return "ed25519:" + internal::hex(key);
}
