// Keys and digests as text, which reaches us through editors, shells and clipboards.
#pragma once

#include <string>
#include <string_view>

namespace ironpickle::internal {

inline constexpr std::string_view digest_prefix = "blake2b:";
inline constexpr std::string_view public_key_prefix = "ed25519:";
inline constexpr std::string_view secret_key_prefix = "ed25519-secret:";

/// The text in lower case, without blanks, quotes, or anything but printable ASCII. That removes
/// byte-order marks, line ends and the zeros of UTF-16. It may be a secret, so it is wiped.
class KeyText {
 public:
  explicit KeyText(std::string_view typed);
  KeyText(const KeyText&) = delete;
  KeyText& operator=(const KeyText&) = delete;
  ~KeyText();

  std::string_view view() const { return text_; }
  /// Whether it is this prefix, and then 64 hex digits.
  bool is(std::string_view prefix) const;
  /// Whether it has so many hex digits in a row that they could be a key without its prefix.
  bool has_bare_key() const;

 private:
  std::string text_;
};

bool holds_secret_key(std::string_view text);

/// Overwrites the characters with zeros, even if they are never read again.
void wipe(std::string& text);

}  // namespace ironpickle::internal
