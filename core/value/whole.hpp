// The check of a value that C++ passes by reference, to be saved as the type of that reference.
#pragma once

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// Throws SaveError unless a load could make the whole of it again. It could not if the value is
/// the base of a derived object, or has a Python half with state.
void require_whole(const abi::TypeRecord& record, const void* value);

}  // namespace ironpickle::internal
