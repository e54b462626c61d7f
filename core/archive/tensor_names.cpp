#include "core/archive/tensor_names.hpp"

#include <set>
#include <unordered_set>

#include "reflect/byte_string.hpp"

namespace ironpickle::internal {
namespace {

// Together they keep the names in proportion to the value.
constexpr std::size_t longest_path = 400;
constexpr std::size_t most_repeated_bytes = std::size_t{1} << 20U;

std::string numbered(std::size_t row) { return "#" + std::to_string(row); }

}  // namespace

std::string write_names(MemberGraph& graph, MemberGraph::Node& root, const TensorTable& table) {
  if (table.empty()) return "";
  std::map<ViewKey, std::size_t> rows;
  std::set<std::size_t> unnamed;
  const std::vector<Tensor> tensors = table.tensors();
  for (std::size_t row = 0; row != tensors.size(); ++row) {
    if (rows.emplace(key_of(tensors[row]), row).second) unnamed.insert(row);
  }

  std::string section;
  std::unordered_set<std::string> taken;
  const auto add = [&](std::string name, std::size_t row) {
    while (!taken.insert(name).second) name += numbered(row);
    append_counted(section, name);
    append_varint(section, row);
  };
  std::optional<NamedTensors> named = graph.every_name(root, most_repeated_bytes, longest_path);
  if (!named) named = graph.shortest_names(root, longest_path);
  if (root.tensor) named->emplace_back("", root.tensor);
  std::set<std::pair<std::string_view, std::size_t>> added;
  for (const auto& [name, tensor] : *named) {
    const auto found = rows.find(key_of(tensor));
    if (found == rows.end() || !added.emplace(name, found->second).second) continue;
    add(name.empty() ? "value" : name, found->second);
    unnamed.erase(found->second);
  }
  for (const std::size_t row : unnamed) add(numbered(row), row);
  return section;
}

std::vector<TensorName> read_names(std::string_view section, std::size_t rows) {
  std::vector<TensorName> names;
  for (Parser in(section, "the table of names"); !in.done();) {
    names.push_back({std::string(in.counted()), in.varint()});
    in.require(names.back().row < rows);
  }
  for (std::size_t row = 0; section.empty() && row != rows; ++row)
    names.push_back({numbered(row), row});
  return names;
}

}  // namespace ironpickle::internal
