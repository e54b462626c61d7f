// Numbers of any C++ arithmetic type, read and written through their kind and size.
#pragma once

#include <cstddef>
#include <limits>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// Holds every value of every arithmetic type exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

inline bool is_number(abi::Kind kind) {
  return kind >= abi::Kind::signed_integer && kind <= abi::Kind::floating;
}

/// `kind` is a number's or bool's, and `source` need not be aligned.
Number read_number(abi::Kind kind, std::size_t size, const void* source);

/// Converts as C++ would. Returns false, and writes nothing, if the value is out of range.
bool write_number(const abi::TypeRecord& record, void* target, Number value);

/// Also returns false if the value would change.
bool write_number_exactly(const abi::TypeRecord& record, void* target, Number value);

/// An integer as the 64 bits that an enumerator's record holds, and back.
std::uint64_t enumerator_bits(Number value);
Number enumerator_number(const abi::TypeRecord& underlying, std::uint64_t bits);

}  // namespace ironpickle::internal
