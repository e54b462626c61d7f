#include "core/archive/signature.hpp"

#include <sys/stat.h>

#include "core/message/provenance.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/user_path.hpp"
#include "ironpickle/messages/archive.hpp"

namespace ironpickle::internal {
namespace {

using Seed = SecretBytes<crypto_sign_ed25519_SEEDBYTES>;

/// Hashing a secret leaves parts of it in the frames of libsodium's functions.
void wipe_stack() { sodium_stackzero(std::size_t{8} << 10U); }

std::string read_key_file(const std::filesystem::path& path) {
  if (holds_secret_key(path.native()))
    throw SaveError("sign was given the secret key itself. Pass the path of its file.");
  if (std::optional<std::string> text = try_read_file(path)) return std::move(*text);
  const int cause = errno;
  const bool may_be_secret = KeyText(path.native()).has_bare_key();
  errno = cause;
  fail_on<SaveError>("read the key", may_be_secret ? "<hex digits, not shown>" : path,
                     "Pass the path of the file that keygen wrote.");
}

}  // namespace

SecretKey::SecretKey(const std::filesystem::path& path) {
  start_sodium();
  std::string file = read_key_file(path);
  const KeyText text(file);
  wipe(file);
  if (!text.is(secret_key_prefix)) {
    throw SaveError(quote(path.string()) +
                    (text.is(public_key_prefix) ? " holds a public key, which cannot sign."
                                                : " does not hold a secret key.") +
                    " Pass the file that keygen wrote.");
  }
  const std::string_view digits = text.view().substr(secret_key_prefix.size());
  Seed seed;
  sodium_hex2bin(seed.data(), seed.size(), digits.data(), digits.size(), nullptr, nullptr, nullptr);
  crypto_sign_ed25519_seed_keypair(public_.data(), secret_.data(), seed.data());
  wipe_stack();
}

void SecretKey::sign(ContainerWriter& container, const Hash& storages) const {
  const Hash contents = hash_of_contents(
      [&](Section which) -> ByteSpan { return container.section(which); }, storages);
  SignatureSection made{public_, storages, {}};
  crypto_sign_ed25519_detached(made.signature.data(), nullptr, contents.data(), contents.size(),
                               secret_.data());
  wipe_stack();
  std::memcpy(container.section(Section::signature).data(), &made, sizeof(made));
}

}  // namespace ironpickle::internal

std::string ironpickle::generate_key(const std::filesystem::path& path) {
  internal::start_sodium();
  internal::Seed seed;
  internal::Hash key{};
  internal::SecretBytes<crypto_sign_ed25519_SECRETKEYBYTES> secret;
  randombytes_buf(seed.data(), seed.size());
  crypto_sign_ed25519_seed_keypair(key.data(), secret.data(), seed.data());
  internal::wipe_stack();

  constexpr std::string_view prefix = internal::secret_key_prefix;
  internal::SecretBytes<prefix.size() + (2 * crypto_sign_ed25519_SEEDBYTES) + 1> line;
  char* text = reinterpret_cast<char*>(line.data());
  prefix.copy(text, prefix.size());
  sodium_bin2hex(text + prefix.size(), line.size() - prefix.size(), seed.data(), seed.size());
  line.back() = '\n';

  const std::filesystem::path target = internal::user_path<SaveError>(path);
  if (std::error_code ignored; std::filesystem::exists(target, ignored)) {
    errno = EEXIST;
    internal::fail_on<SaveError>("write", path, "A key is never replaced. Choose another name.");
  }
  internal::AtomicFile file(target, false, S_IRUSR | S_IWUSR);
  if (!file.descriptor().write_all({text, line.size()}))
    internal::fail_on<SaveError>("write", path, "Choose another place for the key.");
  file.commit();
  return std::string(internal::public_key_prefix) + internal::hex(key);
}
