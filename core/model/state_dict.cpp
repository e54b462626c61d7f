#include "core/model/state_dict.hpp"

#include <cstring>
#include <set>
#include <unordered_set>

#include "core/tensor/parameter_names.hpp"
#include "core/tensor/pattern.hpp"
#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {
namespace {

/// The memory that a load fills.
class FilledMemory {
 public:
  FilledMemory(const StateDict& own, const StateDict& values) {
    for (const auto& [name, tensor] : own) {
      if (!values.contains(name) || !tensor || tensor.size() == 0) continue;
      views_.insert(key_of(tensor));
      const std::span<std::byte> extent = tensor.view().extent;
      if (!has_gaps(tensor.view())) runs_.emplace_back(extent.data(), end_of(extent));
    }
    std::ranges::sort(runs_);
    for (std::size_t i = 1; i < runs_.size(); ++i)
      runs_[i].second = std::max(runs_[i].second, runs_[i - 1].second);
  }

  bool covers(const Tensor& tensor) const {
    if (!tensor || tensor.size() == 0) return false;
    const std::span<std::byte> extent = tensor.view().extent;
    const auto after = std::ranges::upper_bound(runs_, extent.data(), {}, &Run::first);
    return views_.contains(key_of(tensor)) ||
           (after != runs_.begin() && end_of(extent) <= std::prev(after)->second);
  }

 private:
  static std::byte* end_of(std::span<std::byte> extent) { return extent.data() + extent.size(); }

  /// A start, and the furthest end of the runs up to that one.
  using Run = std::pair<std::byte*, std::byte*>;
  std::vector<Run> runs_;
  std::set<ViewKey> views_;
};

/// They have one dtype and one shape.
bool have_same_bits(const Tensor& first, const Tensor& second) {
  if (first.size() == 0 || key_of(first) == key_of(second)) return true;
  return std::memcmp(first.contiguous().data(), second.contiguous().data(),
                     first.size() * size_of(first.dtype())) == 0;
}

std::string lines_of(std::string_view kind, const std::vector<std::string>& names) {
  std::string lines;
  for (const std::string& name : names)
    lines.append("\n  ").append(kind).append(": " + shown(name));
  return lines;
}

/// A line for each parameter that cannot take the value of its name.
std::string mismatches_of(const StateDict& own, const StateDict& values) {
  std::string lines;
  std::map<ViewKey, StateDict::const_iterator> first_values;
  for (const auto& [name, tensor] : own) {
    const auto given = values.find(name);
    if (given == values.end()) continue;
    if (given->second.describe() != tensor.describe()) {
      lines += "\n  " + name + " is " + tensor.describe() + ", and was given as " +
               given->second.describe();
    } else if (!tensor.view().storage->writable) {
      lines += "\n  read-only: " + name + " (set it through its owner, and leave it out here)";
    } else if (const auto first = first_values.try_emplace(key_of(tensor), given).first->second;
               !have_same_bits(first->second, given->second)) {
      lines += "\n  " + name + " is tied to " + first->first +
               ", and they were given different values (leave one out)";
    }
  }
  return lines;
}

}  // namespace

Unmatched assign_parameters(StateDict own, StateDict values, bool strict) {
  Unmatched unmatched;
  const FilledMemory filled(own, values);
  for (const auto& [name, tensor] : own) {
    if (!values.contains(name) && !filled.covers(tensor)) unmatched.missing.push_back(name);
  }
  for (const auto& [name, value] : values) {
    if (!own.contains(name)) unmatched.unexpected.push_back(name);
  }
  std::string problems = mismatches_of(own, values);
  if (strict) {
    problems = lines_of("missing", unmatched.missing) + problems +
               lines_of("unexpected", unmatched.unexpected);
  }
  if (!problems.empty()) {
    throw SchemaError("cannot load the state dict, and nothing was changed. Correct these names:" +
                      problems);
  }
  std::erase_if(own, [&](const auto& entry) { return !values.contains(entry.first); });

  // A value may be one of the parameters themselves, which an earlier copy would overwrite.
  std::unordered_set<const void*> own_memory;
  for (const auto& [name, tensor] : own) own_memory.insert(tensor.view().storage->data);
  for (const auto& [name, tensor] : own) {
    Tensor& value = values.at(name);
    if (own_memory.contains(value.view().storage->data)) value = value.clone();
  }
  for (auto& [name, tensor] : own) tensor.copy_from(values.at(name));
  return unmatched;
}

}  // namespace ironpickle::internal
