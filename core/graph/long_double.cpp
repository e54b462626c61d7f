#include "core/graph/long_double.hpp"

#include <array>
#include <cstring>
#include <limits>
#include <string>

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

// Extended:  {the leading digit and 63 more, the sign and the exponent}. Six bytes are left over.
// Quadruple: {the last 64 digits, the sign and the exponent above the first 48}. The leading digit
//            is implied, and is 0 only if the exponent is.
using Words = std::array<std::uint64_t, 2>;

constexpr unsigned extended_digits = 64;
constexpr unsigned quadruple_digits = 113;
constexpr unsigned own_digits = std::numeric_limits<long double>::digits;
constexpr unsigned surplus_digits = quadruple_digits - extended_digits;

/// Stands before the quadruple form in a cereal function's bytes. It is no extended number, as its
/// leading digit is 0 and its exponent is not.
constexpr Words quadruple_follows{0, 0x7FFF};

Words to_quadruple(Words extended) {
  const auto [digits, exponent] = extended;
  return {digits << surplus_digits, (exponent << 48U) | (digits << 1U >> 16U)};
}

std::optional<Words> to_extended(Words quadruple) {
  const auto [low, high] = quadruple;
  const std::uint64_t exponent = high >> 48U;
  const std::uint64_t leading = (exponent & 0x7FFFU) != 0 ? 1 : 0;
  const Words extended{(leading << 63U) | (high << 16U >> 1U) | (low >> surplus_digits), exponent};
  return to_quadruple(extended) == quadruple ? std::optional(extended) : std::nullopt;
}

Words read_words(abi::Reader& in) {
  Words words{};
  std::memcpy(words.data(), detail::take(in, sizeof(words)), sizeof(words));
  return words;
}

std::optional<long double> value_of(Words words, std::uint64_t digits) {
  std::optional<Words> own;
  if (digits == own_digits) own = words;
  if (digits == extended_digits && own_digits == quadruple_digits) own = to_quadruple(words);
  if (digits == quadruple_digits && own_digits == extended_digits) own = to_extended(words);
  if (!own) return std::nullopt;
  long double value = 0;
  std::memcpy(&value, own->data(), sizeof(value));
  return value;
}

void write_without_schema(abi::Writer& out, long double value) {
  Words words{};
  std::memcpy(words.data(), &value, own_digits == extended_digits ? 10 : sizeof(value));
  if (own_digits == quadruple_digits) {
    const std::optional<Words> extended = to_extended(words);
    if (!extended) detail::write_raw(out, quadruple_follows);
    words = extended.value_or(words);
  }
  detail::write_raw(out, words);
}

long double read_without_schema(abi::Reader& in) {
  const Words words = read_words(in);
  // 0.1.0 wrote the processor's own form. The quadruple one shows in the six bytes at the end.
  const bool is_extended = own_digits == quadruple_digits && words[1] >> 16U == 0;
  const std::optional<long double> read =
      words == quadruple_follows ? read_long_double(in, quadruple_digits)
                                 : value_of(words, is_extended ? extended_digits : own_digits);
  if (!read) {
    throw SchemaError(std::string("cannot load a cereal type: ") + long_double_does_not_fit +
                      ". Save it as a double.");
  }
  return *read;
}

}  // namespace

std::optional<long double> read_long_double(abi::Reader& in, std::uint64_t digits) {
  return value_of(read_words(in), digits);
}

}  // namespace ironpickle::internal

namespace ironpickle::abi {

void save_in_cereal(Writer& out, long double value) { internal::write_without_schema(out, value); }

void load_in_cereal(Reader& in, long double& value) { value = internal::read_without_schema(in); }

}  // namespace ironpickle::abi
