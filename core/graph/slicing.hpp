// Notices a shared_ptr<Base> that owns a Derived, where Base has no virtual function.
//
// The object does not know its own class then, and only its Base would be saved. But the pointer's
// control block must know, in order to destroy it.
#pragma once

#include "reflect/value.hpp"

namespace ironpickle::internal {

/// The derived class that the object was made as, or null. Ask only if its type `may_be_sliced`.
const TypeEntry* derived_class_of(const Object& object);

}  // namespace ironpickle::internal
