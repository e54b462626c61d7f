// Reads a type's CallRecords, which a plugin that was built against 0.1.0 does not have.
#pragma once

#include <vector>

#include "ironpickle/reflect/call_records.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// Empty for a type that has none.
const abi::CallRecords& calls_of(const abi::TypeRecord& record);

struct OwnMethod {
  const abi::MethodRecord* record;
  bool is_static;
};

/// Those that a declared type itself names: its methods, its virtuals, and then its static methods.
std::vector<OwnMethod> every_method(const abi::TypeRecord& record);

/// The record by which an object's memory is allocated and freed.
const abi::TypeRecord& memory_of(const abi::TypeRecord& record, bool extended);

/// The default of a parameter of one of the type's constructors or methods. Null if it has none.
const abi::DefaultRecord* find_default(const abi::TypeRecord& owner,
                                       const abi::Parameter& parameter);
Value make_default(const abi::DefaultRecord& record);

/// Whether a call could not tell the two lists apart.
bool same_parameters(abi::List<abi::Parameter> first, abi::List<abi::Parameter> second);

}  // namespace ironpickle::internal
