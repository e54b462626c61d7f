// Refuses a found class that has a part which cannot be saved: see found/members.hpp.
#pragma once

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// Throws SaveError, with the name of each such part. The record is that of a declared class.
void require_all_saved(const abi::TypeRecord& record);

}  // namespace ironpickle::internal
