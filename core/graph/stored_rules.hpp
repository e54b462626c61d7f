// Reads what is stored before the elements of a container whose comparator or hash has state.
// ironpickle/core/ordering.hpp explains these "rules", and writes them.
#pragma once

#include "core/graph/graph_reader.hpp"

namespace ironpickle::internal {

/// Gives the container the stored rules that it has a use for, and skips the others. Returns
/// whether it has kept a comparator of its own, which must then be checked against the elements.
bool load_rules(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record,
                void* container);

}  // namespace ironpickle::internal
