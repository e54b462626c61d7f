// Copies a value by writing it and reading it back, with no container in between.
#pragma once

#include "reflect/value.hpp"

namespace ironpickle::internal {

/// When the after-load hooks of a copy run. `later` leaves them to the caller.
enum class Settle : std::uint8_t { now, later };

/// Also copies every object that the value points to, and its tensors' memory. If `existing` is not
/// null, the copy goes there, and the result is empty.
Value deep_copy(const abi::TypeRecord& record, const void* value, void* existing);

/// Shares the shared objects and the tensors, as a C++ copy constructor would.
Value shallow_copy(const abi::TypeRecord& record, const void* value, Settle settle = Settle::now);
void shallow_copy_into(const abi::TypeRecord& record, void* existing, const void* value,
                       Settle settle = Settle::now);

}  // namespace ironpickle::internal
