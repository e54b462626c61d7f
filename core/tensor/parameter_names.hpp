// The option `only`, which chooses parameters by their names or by those of their layers.
#pragma once

#include <algorithm>
#include <span>

#include "ironpickle/core/layer.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

using Only = std::span<const std::string>;

/// "blocks.1" holds "blocks.1.bias", and not "blocks.10.bias".
inline bool is_within(std::string_view name, std::string_view group) {
  return name.starts_with(group) && (name.size() == group.size() || name[group.size()] == '.');
}

inline bool is_chosen(std::string_view name, Only only) {
  return only.empty() ||
         std::ranges::any_of(only, [&](const std::string& one) { return is_within(name, one); });
}

/// Refuses a word of `only` that chooses nothing, which is likely a typing error.
template <class Failure>
void require_known(const StateDict& all, Only only) {
  std::string unknown;
  for (const std::string& one : only) {
    if (std::ranges::none_of(all, [&](const auto& entry) { return is_within(entry.first, one); }))
      unknown += " " + quote(one);
  }
  if (!unknown.empty())
    throw Failure("no parameter or layer has these names:" + unknown + ". Correct them in `only`.");
}

template <class Failure>
StateDict chosen(StateDict all, Only only) {
  require_known<Failure>(all, only);
  std::erase_if(all, [&](const auto& entry) { return !is_chosen(entry.first, only); });
  return all;
}

inline void require_saveable(const std::string& name, const Tensor& tensor) {
  if (!tensor) throw SaveError("the parameter " + quote(name) + " is undefined. Leave it out.");
  if (name.empty()) throw SaveError("a parameter's name is empty. Give it one.");
}

/// For a list of names in an error. One may come from a hostile file, so it may need escaping.
inline std::string shown(const std::string& name) {
  const std::string quoted = quote(name);
  return quoted.size() == name.size() + 2 ? name : quoted;
}

}  // namespace ironpickle::internal
