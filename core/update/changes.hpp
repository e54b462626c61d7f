// The changes to one block of a tensor, in the form that suits their number.
//
// Values are compared as bits, so a NaN's payload and the sign of a zero count. A change holds the
// new value, and no difference. With 1% of bfloat16 values changed, each takes about 3.3 bytes.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "ironpickle/core/tensor.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

enum class ChangeForm : std::uint8_t {
  /// All of the block's bytes.
  whole,
  /// For each changed value, a varint count of the unchanged ones before it, and then the value.
  gaps,
  /// A bit for each value, and then those whose bits are set.
  bitmap,
};

/// The size of the values that are compared. A complex128 counts as two.
constexpr std::size_t unit_of(DType dtype) { return std::min<std::size_t>(size_of(dtype), 8); }

/// Brings `copy` up to date with `live`, and gives the form of the changes, if there are any. They
/// go to `out`, unless the form is `whole`.
///
/// What goes to `out` is what `copy` has got, even if another thread is writing to `live`.
std::optional<ChangeForm> take_changes(ByteSpan live, std::span<std::byte> copy, std::size_t unit,
                                       std::string& out);

/// Throws CorruptError unless the changes fit a block of that size.
void check_changes(ChangeForm form, ByteSpan changes, std::size_t unit, std::size_t size);
/// It checks them again as it goes, since a message may be in memory that others can write to.
void apply_changes(ChangeForm form, ByteSpan changes, std::size_t unit, std::span<std::byte> block);

}  // namespace ironpickle::internal
