// Looks for a base that a declaration would lose, where the compiler could not.
#pragma once

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// Throws SaveError, with the name of the base. The record is that of a declared class.
void require_no_forgotten_base(const abi::TypeRecord& record);

}  // namespace ironpickle::internal
