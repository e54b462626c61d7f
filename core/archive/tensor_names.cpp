#include "core/archive/tensor_names.hpp"

#include <set>
#include <unordered_set>

#include "core/system/checksum.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

// Together they keep the names in proportion to the value.
constexpr std::size_t longest_path = 400;
constexpr std::size_t most_repeated_bytes = std::size_t{1} << 20U;

std::string numbered(std::size_t row) { return "#" + std::to_string(row); }

/// A getter that copies gives the writer and the graph one tensor each, with the same values. So
/// does an empty matrix. This adds the graph's to `rows`.
void match_copies(const MemberGraph& graph, const TensorTable& table, const NamedTensors& named,
                  std::map<ViewKey, std::size_t>& rows) {
  const auto contents = [](const Tensor& tensor) {
    return std::pair(tensor.describe(), checksum(tensor.contiguous().view().extent));
  };
  std::set<ViewKey> copies;
  for (const MemberGraph::CopiedForm& form : graph.copied_forms) {
    for (const MemberGraph::Node* node : form.tensors) copies.insert(key_of(node->tensor));
  }
  for (const auto& [name, tensor] : named) {
    if (tensor.size() == 0 && !rows.contains(key_of(tensor))) copies.insert(key_of(tensor));
  }
  if (copies.empty()) return;
  const std::vector<Tensor> tensors = table.tensors();
  std::map<ViewKey, std::size_t> others = rows;
  for (const auto& [name, tensor] : named) others.erase(key_of(tensor));
  std::multimap<std::pair<std::string, std::uint64_t>, std::size_t> by_contents;
  for (const auto& [key, row] : others) by_contents.emplace(contents(tensors[row]), row);
  for (const auto& [name, tensor] : named) {
    if (copies.erase(key_of(tensor)) == 0) continue;
    if (const auto match = by_contents.extract(contents(tensor)))
      rows[key_of(tensor)] = match.mapped();
  }
}

}  // namespace

std::string write_names(MemberGraph& graph, MemberGraph::Node& root, const TensorTable& table) {
  if (table.empty()) return "";
  std::map<ViewKey, std::size_t> rows;
  std::set<std::size_t> unnamed;
  const std::vector<ViewKey> origins = table.origins();
  for (std::size_t row = 0; row != origins.size(); ++row) {
    if (rows.emplace(origins[row], row).second) unnamed.insert(row);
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
  match_copies(graph, table, *named, rows);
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
