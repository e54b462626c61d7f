#include "reflect/text/key_text.hpp"

#include <algorithm>
#include <cstring>

namespace ironpickle::internal {
namespace {

constexpr std::size_t digits_in_a_key = 64;

bool is_hex_digit(char one) { return (one >= '0' && one <= '9') || (one >= 'a' && one <= 'f'); }

}  // namespace

KeyText::KeyText(std::string_view typed) {
  text_.reserve(typed.size());  // Growing would leave copies behind.
  for (const char one : typed) {
    if (one <= ' ' || one > '~' || one == '"' || one == '\'' || one == '`') continue;
    text_ += one >= 'A' && one <= 'Z' ? static_cast<char>(one - 'A' + 'a') : one;
  }
}

KeyText::~KeyText() { wipe(text_); }

bool KeyText::is(std::string_view prefix) const {
  return text_.starts_with(prefix) && text_.size() == prefix.size() + digits_in_a_key &&
         std::ranges::all_of(view().substr(prefix.size()), is_hex_digit);
}

bool KeyText::has_bare_key() const {
  const auto matches = [](char one, bool /*wanted*/) { return is_hex_digit(one); };
  return std::search_n(text_.begin(), text_.end(), digits_in_a_key / 2, true, matches) !=
         text_.end();
}

bool holds_secret_key(std::string_view text) {
  return KeyText(text).view().find(secret_key_prefix) != std::string_view::npos;
}

void wipe(std::string& text) { explicit_bzero(text.data(), text.size()); }

}  // namespace ironpickle::internal
