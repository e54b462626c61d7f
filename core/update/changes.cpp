#include "core/update/changes.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "core/update/blocks.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace ironpickle::internal {
namespace {

constexpr std::size_t line_size = 64;

std::uint64_t differing_bytes(const std::byte* first, const std::byte* second, std::size_t size) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i != size; ++i) bits |= std::uint64_t{first[i] != second[i]} << i;
  return bits;
}

/// The same for a whole line. Memory is the limit here, so wider vectors would gain nothing.
std::uint64_t differing_bytes(const std::byte* first, const std::byte* second) {
  // NOLINTBEGIN(portability-simd-intrinsics)
#ifdef __SSE2__
  const auto equal = [&](unsigned at) {
    const auto load = [&](const std::byte* line) {
      return _mm_loadu_si128(reinterpret_cast<const __m128i*>(line + at));
    };
    return static_cast<std::uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(load(first), load(second))))
           << at;
  };
  return ~(equal(0) | equal(16) | equal(32) | equal(48));
#elif defined(__aarch64__)
  const auto equal = [&](unsigned at) {
    const auto load = [&](const std::byte* line) {
      return vld1q_u8(reinterpret_cast<const std::uint8_t*>(line + at));
    };
    const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201U));
    return vandq_u8(vceqq_u8(load(first), load(second)), weights);
  };
  const uint8x16_t sums =
      vpaddq_u8(vpaddq_u8(equal(0), equal(16)), vpaddq_u8(equal(32), equal(48)));
  return ~vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
  return differing_bytes(first, second, line_size);
#endif
  // NOLINTEND(portability-simd-intrinsics)
}

/// Which values of two blocks differ.
template <std::size_t Unit>
class Differences {
 public:
  /// Its loop has no branch that depends on the data, as changes are scattered at random.
  Differences(const std::byte* first, const std::byte* second, std::size_t size) {
    std::size_t count = 0;
    const auto add = [&](std::size_t start, std::uint64_t bits) {
      for (std::size_t shift = 1; shift != Unit; shift *= 2) bits |= bits >> shift;
      bits_[count] = bits & (~std::uint64_t{0} / ((std::uint64_t{1} << Unit) - 1));
      starts_[count] = static_cast<std::uint16_t>(start);
      count += bits != 0 ? 1 : 0;
    };
    const std::size_t tail = size / line_size * line_size;
    for (std::size_t at = 0; at != tail; at += line_size)
      add(at, differing_bytes(first + at, second + at));
    if (tail != size) add(tail, differing_bytes(first + tail, second + tail, size - tail));
    lines_ = count;
  }

  std::size_t count() const {
    std::size_t total = 0;
    for (std::size_t i = 0; i != lines_; ++i)
      total += static_cast<std::size_t>(std::popcount(bits_[i]));
    return total;
  }

  /// Gives `use` the index of each, in order.
  template <class Use>
  void for_each(Use use) const {
    for (std::size_t i = 0; i != lines_; ++i) {
      for (std::uint64_t bits = bits_[i]; bits != 0; bits &= bits - 1)
        use((starts_[i] + static_cast<std::size_t>(std::countr_zero(bits))) / Unit);
    }
  }

 private:
  /// For each line that differs: its offset, and a bit for the first byte of each such value.
  std::array<std::uint16_t, block_size / line_size> starts_;
  std::array<std::uint64_t, block_size / line_size> bits_;
  std::size_t lines_;
};

constexpr std::size_t bitmap_size(std::size_t values) { return (values + 7) / 8; }

template <std::size_t Unit>
std::optional<ChangeForm> take_changes_of(ByteSpan live, std::span<std::byte> copy,
                                          std::string& out) {
  const Differences<Unit> differences(live.data(), copy.data(), live.size());
  const std::size_t count = differences.count();
  if (count == 0) return std::nullopt;
  const std::size_t bitmap = bitmap_size(live.size() / Unit);
  // To save less than an eighth is not worth going value by value.
  if (std::min(count, bitmap) + (count * Unit) > live.size() / 8 * 7) {
    std::memcpy(copy.data(), live.data(), live.size());
    return ChangeForm::whole;
  }

  // A gap takes a byte, and at most one more for each 128 values in it.
  const bool has_gaps = count < bitmap;
  out.resize((has_gaps ? count + (bitmap / 16) : bitmap) + (count * Unit));
  auto* const start = reinterpret_cast<std::byte*>(out.data());
  std::byte* end = has_gaps ? start : start + bitmap;
  const auto take = [&](std::size_t index) {
    std::memcpy(end, &live[index * Unit], Unit);
    std::memcpy(&copy[index * Unit], end, Unit);
    end += Unit;
  };
  if (!has_gaps) {
    differences.for_each([&](std::size_t index) {
      start[index / 8] |= std::byte{1} << (index % 8);
      take(index);
    });
    return ChangeForm::bitmap;
  }
  std::size_t next = 0;
  differences.for_each([&](std::size_t index) {
    end = detail::put_varint(end, index - next);
    next = index + 1;
    take(index);
  });
  out.resize(static_cast<std::size_t>(end - start));
  return ChangeForm::gaps;
}

/// Whether a gap takes one byte or two cannot be predicted, so those are read with no branch.
template <std::size_t Unit>
std::pair<std::size_t, std::string_view> take_gap_and_value(Parser& in) {
  if (const std::string_view rest = in.rest(); rest.size() >= 2 + Unit) [[likely]] {
    const std::size_t low = static_cast<unsigned char>(rest[0]);
    const std::size_t is_long = low >> 7U;
    const std::size_t high = static_cast<unsigned char>(rest[1]) * is_long;
    if (high < 0x80) [[likely]] {
      in.take(1 + is_long);
      return {(low & 0x7FU) | (high << 7U), in.take(Unit)};
    }
  }
  return {in.varint(), in.take(Unit)};
}

/// Gives `put` the offset and the bytes of each change.
template <std::size_t Unit, class Put>
void read_changes(ChangeForm form, ByteSpan changes, std::size_t size, Put put) {
  Parser in(as_text(changes), "the list of an update's changes");
  const std::size_t values = size / Unit;
  if (form == ChangeForm::whole) {
    put(0, in.take(size));
  } else if (form == ChangeForm::gaps) {
    for (std::size_t index = 0; !in.done(); ++index) {
      const auto [gap, value] = take_gap_and_value<Unit>(in);
      in.require(gap < values - index);
      index += gap;
      put(index * Unit, value);
    }
  } else {
    const std::string_view bitmap = in.take(bitmap_size(values));
    for (std::size_t at = 0; at < bitmap.size(); at += sizeof(std::uint64_t)) {
      std::uint64_t bits = 0;
      bitmap.copy(reinterpret_cast<char*>(&bits), sizeof(bits), at);
      in.require((8 * at) + static_cast<std::size_t>(std::bit_width(bits)) <= values);
      for (; bits != 0; bits &= bits - 1)
        put(((8 * at) + static_cast<std::size_t>(std::countr_zero(bits))) * Unit, in.take(Unit));
    }
  }
  in.require(in.done());
}

/// Calls `work` with the unit as a constant.
template <class Work>
auto with_unit(std::size_t unit, Work work) {
  if (unit == 1) return work(std::integral_constant<std::size_t, 1>());
  if (unit == 2) return work(std::integral_constant<std::size_t, 2>());
  if (unit == 4) return work(std::integral_constant<std::size_t, 4>());
  return work(std::integral_constant<std::size_t, 8>());
}

}  // namespace

std::optional<ChangeForm> take_changes(ByteSpan live, std::span<std::byte> copy, std::size_t unit,
                                       std::string& out) {
  return with_unit(unit, [&](auto known) { return take_changes_of<known()>(live, copy, out); });
}

void check_changes(ChangeForm form, ByteSpan changes, std::size_t unit, std::size_t size) {
  with_unit(unit, [&](auto known) {
    read_changes<known()>(form, changes, size, [](std::size_t, std::string_view) {});
  });
}

void apply_changes(ChangeForm form, ByteSpan changes, std::size_t unit,
                   std::span<std::byte> block) {
  const auto put = [start = block.data()](std::size_t offset, std::string_view bytes) {
    std::memcpy(start + offset, bytes.data(), bytes.size());
  };
  const auto prefetch = [start = block.data()](std::size_t offset, std::string_view /*bytes*/) {
    __builtin_prefetch(start + offset, 1);
  };
  with_unit(unit, [&](auto known) {
    // Scattered stores wait for memory one by one, and prefetches do not.
    if (form == ChangeForm::gaps) read_changes<known()>(form, changes, block.size(), prefetch);
    read_changes<known()>(form, changes, block.size(), put);
  });
}

}  // namespace ironpickle::internal
