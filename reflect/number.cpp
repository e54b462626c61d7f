#include "reflect/number.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>

namespace ironpickle::internal {
namespace {

using abi::Kind;

/// Calls `use` with a zero of the C++ type that has this kind and size.
template <class Use>
auto with_type(Kind kind, std::size_t size, Use use) {
  if (kind == Kind::floating) {
    if (size == sizeof(float)) return use(0.0F);
    return size == sizeof(double) ? use(0.0) : use(0.0L);
  }
  const bool is_signed = kind == Kind::signed_integer;
  if (size == 1) return is_signed ? use(std::int8_t{}) : use(std::uint8_t{});
  if (size == 2) return is_signed ? use(std::int16_t{}) : use(std::uint16_t{});
  if (size == 4) return is_signed ? use(std::int32_t{}) : use(std::uint32_t{});
  return is_signed ? use(std::int64_t{}) : use(std::uint64_t{});
}

bool write(const abi::TypeRecord& record, void* target, Number value, bool exactly) {
  if (record.kind == Kind::boolean) {
    if (exactly && value != 0 && value != 1) return false;
    *static_cast<bool*>(target) = value != 0;
    return true;
  }
  return with_type(record.kind, record.size, [&]<class T>(T converted) {
    const bool special = std::is_floating_point_v<T> && !std::isfinite(value);
    const Number whole = std::is_integral_v<T> ? std::trunc(value) : value;
    const bool in_range = whole >= static_cast<Number>(std::numeric_limits<T>::lowest()) &&
                          whole <= static_cast<Number>(std::numeric_limits<T>::max());
    if (!special && !in_range) return false;
    converted = static_cast<T>(value);
    if (exactly && !special && static_cast<Number>(converted) != value) return false;
    std::memcpy(target, &converted, sizeof(T));
    return true;
  });
}

}  // namespace

Number read_number(Kind kind, std::size_t size, const void* source) {
  return with_type(kind, size, [&](auto value) {
    std::memcpy(&value, source, sizeof(value));
    return static_cast<Number>(value);
  });
}

bool write_number(const abi::TypeRecord& record, void* target, Number value) {
  return write(record, target, value, false);
}

bool write_number_exactly(const abi::TypeRecord& record, void* target, Number value) {
  return write(record, target, value, true);
}

std::uint64_t enumerator_bits(Number value) {
  return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                   : static_cast<std::uint64_t>(value);
}

Number enumerator_number(const abi::TypeRecord& underlying, std::uint64_t bits) {
  return underlying.kind == Kind::signed_integer
             ? static_cast<Number>(static_cast<std::int64_t>(bits))
             : static_cast<Number>(bits);
}

}  // namespace ironpickle::internal
