// Varints and counted strings in memory: the encoding of schemas and of every table in a message.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/varint.hpp"

namespace ironpickle::internal {

using ByteSpan = std::span<const std::byte>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline ByteSpan as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline void append_varint(std::string& out, std::uint64_t value) {
  std::array<std::byte, detail::max_varint_size> bytes;
  out += as_text({bytes.data(), detail::put_varint(bytes.data(), value)});
}

inline void append_counted(std::string& out, std::string_view text) {
  append_varint(out, text.size());
  out += text;
}

/// Throws CorruptError, with the remedy that they all have.
[[noreturn]] void throw_corrupt(const std::string& cause);

/// Shows control characters other than the `kept` ones, and bytes that are not UTF-8, as escapes.
std::string printable(std::string_view text, std::string_view kept = "");
/// What a message of several lines keeps.
inline constexpr std::string_view layout_characters = "\n\t";

/// A name from the input, made safe to put in a message: quoted, escaped and not too long.
std::string quote(std::string_view name);

/// Reads a table from the front. Anything out of bounds is a CorruptError that names the table.
class Parser {
 public:
  Parser(std::string_view bytes, const char* table) : rest_(bytes), table_(table) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t size) {
    require(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  /// A number of 8 bytes.
  std::uint64_t word() {
    std::uint64_t value = 0;
    take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(take(1)[0]);
      require(shift < 63 || byte <= 1);
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
  }

  /// A number of items, each of which takes at least a byte.
  std::size_t count() {
    const std::uint64_t value = varint();
    require(value <= rest_.size());
    return value;
  }

  std::string_view counted() { return take(varint()); }

  void require(bool condition) const {
    if (!condition) [[unlikely]]
      fail();
  }

 private:
  [[noreturn]] void fail() const;

  std::string_view rest_;
  const char* table_;
};

}  // namespace ironpickle::internal
