// A long double has 64 digits on x86-64 ("extended"), and 113 on aarch64 ("quadruple"). Both forms
// take 16 bytes and have the same exponent, so a value moves between them if its digits fit.
//
// A schema says which form a field has. A cereal function's bytes have no schema, so there
// `abi::save_in_cereal` writes the extended form wherever that is exact.
#pragma once

#include <cstdint>
#include <optional>

#include "ironpickle/core/cursor.hpp"

namespace ironpickle::internal {

/// Reads one that has so many digits. Gives nothing if its value would change.
std::optional<long double> read_long_double(abi::Reader& in, std::uint64_t digits);

inline constexpr const char* long_double_does_not_fit =
    "a long double from another processor has more digits than this one keeps";

}  // namespace ironpickle::internal
