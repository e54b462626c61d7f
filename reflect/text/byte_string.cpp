#include "reflect/text/byte_string.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cstdio>

#include "reflect/text/key_text.hpp"

ironpickle::Error::Error(const std::string& message)
    : std::runtime_error(internal::printable(message, internal::layout_characters)) {}

namespace ironpickle::internal {
namespace {

/// Those that a terminal obeys, and those that hide or reorder text.
bool is_control(std::uint32_t code) {
  constexpr std::array<std::array<std::uint32_t, 2>, 7> ranges{{{0, 0x1F},
                                                                {0x7F, 0x9F},
                                                                {0x61C, 0x61C},
                                                                {0x200B, 0x200F},
                                                                {0x2028, 0x202E},
                                                                {0x2060, 0x206F},
                                                                {0xFEFF, 0xFEFF}}};
  return std::ranges::any_of(ranges, [&](auto one) { return code >= one[0] && code <= one[1]; });
}

std::string escape_of(std::uint32_t code) {
  std::array<char, 12> text{};
  const int size =
      std::snprintf(text.data(), text.size(), code <= 0xFF ? "\\x%02x" : "\\u%04x", code);
  return {text.data(), static_cast<std::size_t>(size)};
}

}  // namespace

void throw_corrupt(const std::string& cause) {
  throw CorruptError("the data is damaged: " + cause + ". Get it again from where it was saved.");
}

std::string printable(std::string_view text, std::string_view kept) {
  namespace utf = boost::locale::utf;
  std::string shown;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    const char* start = next;
    const utf::code_point code = utf::utf_traits<char>::decode(next, end);
    if (code == utf::illegal || code == utf::incomplete) {
      next = start + 1;
      shown += escape_of(static_cast<unsigned char>(*start));
    } else if (is_control(code) && kept.find(*start) == std::string_view::npos) {
      shown += escape_of(code);
    } else {
      shown.append(start, next);
    }
  }
  return shown;
}

std::string quote(std::string_view name) {
  constexpr std::size_t longest = 300;
  if (holds_secret_key(name.substr(0, longest))) return "<a secret key, not shown>";
  return "'" + printable(name.substr(0, longest)) + (name.size() > longest ? "...'" : "'");
}

void Parser::fail() const { throw_corrupt(std::string(table_) + " is malformed"); }

}  // namespace ironpickle::internal
