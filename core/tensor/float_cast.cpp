// Every conversion is free of branches, so that the compiler turns its loop into vector code.
#include "core/tensor/float_cast.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

#include "core/system/parallel.hpp"
#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {
namespace {

using Bits = std::uint32_t;
using std::bit_cast;

constexpr Bits infinity = 0x7F800000;
/// The difference between float32's exponent bias and float16's.
constexpr Bits rebias = 112U << 23U;

[[gnu::always_inline]] inline Bits select(bool condition, Bits yes, Bits no) {
  const Bits mask = 0 - static_cast<Bits>(condition);
  return (yes & mask) | (no & ~mask);
}

struct Half {
  std::uint16_t bits;

  [[gnu::always_inline]] static Half from(float value) {
    const Bits size = bit_cast<Bits>(value) & 0x7FFFFFFFU;
    const Bits normal = (size - rebias + 0xFFFU + ((size >> 13U) & 1U)) >> 13U;
    // Adding 0.5 shifts a float16 subnormal's bits to the bottom, and the processor rounds them.
    const Bits subnormal = bit_cast<Bits>(bit_cast<float>(size) + 0.5F) - bit_cast<Bits>(0.5F);
    const Bits finite = select(size < 0x38800000, subnormal, normal);
    const Bits result = select(size < 0x47800000, finite, select(size > infinity, 0x7E00, 0x7C00));
    return {static_cast<std::uint16_t>(result | ((bit_cast<Bits>(value) >> 16U) & 0x8000U))};
  }

  [[gnu::always_inline]] explicit operator float() const {
    const Bits size = bits & 0x7FFFU;
    const Bits subnormal = bit_cast<Bits>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
    const Bits finite = select(size < 0x400, subnormal, (size << 13U) + rebias);
    return bit_cast<float>(select(size < 0x7C00, finite, (size << 13U) | infinity) |
                           ((bits & 0x8000U) << 16U));
  }
};

struct Brain {
  std::uint16_t bits;

  [[gnu::always_inline]] static Brain from(float value) {
    const Bits all = bit_cast<Bits>(value);
    const Bits rounded = all + 0x7FFFU + ((all >> 16U) & 1U);
    return {static_cast<std::uint16_t>(
        select((all & 0x7FFFFFFFU) > infinity, all | 0x400000U, rounded) >> 16U)};
  }

  [[gnu::always_inline]] explicit operator float() const {
    return bit_cast<float>(Bits{bits} << 16U);
  }
};

/// Rounds to odd, so that rounding the result again to 16 bits gives what one direct rounding
/// would.
[[gnu::always_inline]] inline float narrow(double value) {
  const auto nearest = static_cast<float>(value);
  const bool too_far = std::fabs(static_cast<double>(nearest)) > std::fabs(value);
  const bool inexact = static_cast<double>(nearest) != value;
  return bit_cast<float>((bit_cast<Bits>(nearest) - static_cast<Bits>(too_far)) |
                         static_cast<Bits>(inexact));
}

template <class T>
[[gnu::always_inline]] inline Bits is_infinite(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fabs(value) == std::numeric_limits<T>::infinity();
  } else {
    return (value.bits & 0x7FFFU) == (std::is_same_v<T, Half> ? 0x7C00U : infinity >> 16U);
  }
}

/// Whether every finite value has stayed finite.
template <class To, class From>
[[gnu::always_inline]] inline bool convert(To* __restrict to, const From* __restrict from,
                                           std::size_t count) {
  Bits overflow = 0;
  for (std::size_t i = 0; i != count; ++i) {
    if constexpr (std::is_floating_point_v<To>) {
      to[i] = static_cast<To>(
          static_cast<std::conditional_t<std::is_class_v<From>, float, From>>(from[i]));
    } else if constexpr (std::is_same_v<From, double>) {
      to[i].bits = To::from(narrow(from[i])).bits;
    } else {
      to[i].bits = To::from(static_cast<float>(from[i])).bits;
    }
    overflow |= is_infinite(to[i]) ^ is_infinite(from[i]);
  }
  return overflow == 0;
}

#ifdef __x86_64__
template <class To, class From>
[[gnu::target("avx2")]] bool convert_with_avx2(To* to, const From* from, std::size_t count) {
  return convert(to, from, count);
}
#endif

template <class To, class From>
bool convert_part(To* to, const From* from, std::size_t count) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return convert_with_avx2(to, from, count);
#endif
  return convert(to, from, count);
}

template <class To, class From>
bool convert_all(To* to, const From* from, std::size_t count) {
  constexpr std::size_t step = std::size_t{1} << 18U;
  std::atomic<bool> fits = true;
  in_parallel((count + step - 1) / step, count * sizeof(From), [&](std::size_t i) {
    const std::size_t start = i * step;
    if (!convert_part(to + start, from + start, std::min(step, count - start))) fits = false;
  });
  return fits;
}

template <class Use>
void with_elements(const Tensor& tensor, Use use) {
  switch (tensor.dtype()) {
    case DType::float16:
      return use(static_cast<Half*>(tensor.data()));
    case DType::bfloat16:
      return use(static_cast<Brain*>(tensor.data()));
    case DType::float32:
      return use(static_cast<float*>(tensor.data()));
    default:
      return use(static_cast<double*>(tensor.data()));
  }
}

}  // namespace

bool is_castable(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

bool is_widening(DType from, DType to) {
  return is_castable(from) && is_castable(to) && size_of(from) < size_of(to);
}

std::optional<Tensor> cast_floats(const Tensor& tensor, DType to) {
  if (tensor.dtype() == to || !is_castable(tensor.dtype())) return tensor;
  const Tensor source = tensor.contiguous();
  Tensor result = uninitialised(source.shape(), to);
  bool fits = true;
  with_elements(result, [&](auto* target) {
    with_elements(source,
                  [&](const auto* values) { fits = convert_all(target, values, source.size()); });
  });
  return fits ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace ironpickle::internal
