// Makes objects through their declared constructors.
#pragma once

#include <string>
#include <vector>

#include "ironpickle/reflect/call_records.hpp"
#include "reflect/type_entry.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// Those that `init` declared, and the one that a load uses.
std::vector<const abi::ConstructorRecord*> constructors_of(const TypeEntry& type);

Object construct(const TypeEntry& type, const abi::ConstructorRecord& constructor,
                 void* const* arguments, bool extended);

/// Picks the constructor as a C++ call would. Throws Error if none fits.
Object create(const TypeEntry& type, abi::List<abi::Given> arguments);

/// For messages: "(factor: float32, bias: Tensor)".
std::string describe(abi::List<abi::Parameter> parameters);
std::string describe(const abi::TypeRecord& record);

}  // namespace ironpickle::internal
