#include "reflect/byte_string.hpp"

#include "reflect/key_text.hpp"

namespace ironpickle::internal {

void throw_corrupt(const std::string& cause) {
  throw CorruptError("the data is damaged: " + cause + ". Get it again from where it was saved.");
}

std::string quote(std::string_view name) {
  constexpr std::size_t longest = 300;
  constexpr std::string_view digits = "0123456789abcdef";
  if (holds_secret_key(name.substr(0, longest))) return "<a secret key, not shown>";
  std::string quoted = "'";
  for (const char character : name.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x20 && byte < 0x7F) {
      quoted += character;
    } else {
      quoted += {'\\', 'x', digits[byte >> 4U], digits[byte & 0xFU]};
    }
  }
  return quoted + (name.size() > longest ? "...'" : "'");
}

void Parser::fail() const { throw_corrupt(std::string(table_) + " is malformed"); }

}  // namespace ironpickle::internal
