// The growing buffer that an abi::Writer cursor writes to.
#pragma once

#include <algorithm>
#include <string_view>

#include "core/system/interruption.hpp"
#include "ironpickle/core/cursor.hpp"
#include "ironpickle/messages/bytes.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

class Output : public abi::Writer {
 public:
  explicit Output(const abi::WriterCalls& table) : abi::Writer{nullptr, nullptr, &table, 0} {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  std::size_t size() const { return static_cast<std::size_t>(position - bytes_.data()); }
  std::byte* data() { return bytes_.data(); }

  void clear() { position = bytes_.data(); }

  void varint(std::uint64_t value) { detail::write_varint(*this, value); }
  void counted(std::string_view text) {
    detail::write_counted(*this, text.size(), text.data(), text.size());
  }
  void append(ByteSpan bytes) {
    detail::copy_bytes(extend(bytes.size()), bytes.data(), bytes.size());
  }

  /// Adds uninitialised bytes, and returns where they are.
  std::byte* extend(std::size_t count) {
    position = detail::reserve(*this, count) + count;
    return position - count;
  }

  Bytes take() {
    bytes_.resize(size());
    position = end = nullptr;
    return std::move(bytes_);
  }

  static void grow(abi::Writer& cursor, std::size_t count) {
    constexpr std::size_t smallest = 768;
    // Below this size realloc copies, so the buffer grows in larger steps. Above it, realloc only
    // remaps the pages.
    constexpr std::size_t large = std::size_t{32} << 20U;
    // The cursor gets the buffer a stretch at a time, so that a long save comes back here often.
    constexpr std::size_t stretch = std::size_t{1} << 20U;
    auto& self = static_cast<Output&>(cursor);
    const std::size_t used = self.size();
    if (used + count >= stretch) allow_interruption();
    if (used + count > self.bytes_.size())
      self.bytes_.resize(std::max({used + count, (used < large ? 4 : 2) * used, smallest}));
    self.position = self.bytes_.data() + used;
    self.end = self.position + std::min(self.bytes_.size() - used, count + stretch);
  }

 private:
  Bytes bytes_;
};

}  // namespace ironpickle::internal
