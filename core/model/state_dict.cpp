#include "core/model/state_dict.hpp"

#include <unordered_set>

#include "core/tensor/tensor_view.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

void assign_parameters(StateDict own, StateDict values) {
  // A name may come from a hostile file, so it may need escaping.
  const auto shown = [](const std::string& name) {
    const std::string quoted = quote(name);
    return quoted.size() == name.size() + 2 ? name : quoted;
  };
  std::string problems;
  for (const auto& [name, tensor] : own) {
    const auto given = values.find(name);
    if (given == values.end()) {
      problems += "\n  missing: " + name;
    } else if (given->second.describe() != tensor.describe()) {
      problems += "\n  " + name + " is " + tensor.describe() + ", and was given as " +
                  given->second.describe();
    } else if (!tensor.view().storage->writable) {
      problems += "\n  read-only: " + name + " (set it through its owner, and leave it out here)";
    }
  }
  for (const auto& [name, tensor] : values) {
    if (!own.contains(name)) problems += "\n  unexpected: " + shown(name);
  }
  if (!problems.empty()) {
    throw SchemaError("cannot load the state dict, and nothing was changed. Correct these names:" +
                      problems);
  }

  // A value may be one of the parameters themselves, which an earlier copy would overwrite.
  std::unordered_set<const void*> own_memory;
  for (const auto& [name, tensor] : own) own_memory.insert(tensor.view().storage->data);
  for (auto& [name, value] : values) {
    if (own_memory.contains(value.view().storage->data)) value = value.clone();
  }
  for (auto& [name, tensor] : own) tensor.copy_from(values.at(name));
}

}  // namespace ironpickle::internal
