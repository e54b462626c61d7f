// Reads Python's plain data as C++ values. Both functions throw Mismatch.
#pragma once

#include "core/archive/plain.hpp"
#include "core/graph/graph_reader.hpp"

namespace ironpickle::internal {

/// A dict also gives a class, by the names of its fields. The graph must have been read.
/// The caller runs the after-load hooks, once the value is in its place. `model` is as for
/// `blank_like`.
Value to_value(GraphReader& graph, const Plain& stored, const abi::TypeRecord& record,
               const void* model = nullptr);

const Plain& entry_of(const Plain& dict, std::string_view key);

}  // namespace ironpickle::internal
