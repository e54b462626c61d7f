// The Names section of a file, which gives each tensor its paths, such as "blocks.0.weight".
#pragma once

#include <string>
#include <vector>

#include "core/tensor/tensor_table.hpp"
#include "core/value/member_graph.hpp"

namespace ironpickle::internal {

struct TensorName {
  std::string name;
  std::size_t row;
};

/// Names never make a save fail: a tensor that no path reaches is called "#" and its row.
std::string write_names(MemberGraph& graph, MemberGraph::Node& root, const TensorTable& table);

/// Without a section, each row is called by its number. Throws CorruptError.
std::vector<TensorName> read_names(std::string_view section, std::size_t rows);

}  // namespace ironpickle::internal
