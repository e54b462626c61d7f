// The receiving end of weight updates. It checks all that can go wrong, and only then writes.
#pragma once

#include <vector>

#include "core/update/update.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::internal {

class UpdateReader {
 public:
  /// Throws LoadError, and has then changed nothing. Only the parameters that change need be
  /// writable.
  void apply(const Update& update, const StateDict& parameters);

 private:
  struct Position {
    std::uint64_t sender;
    /// The number of its last update that was applied.
    std::uint64_t last;
    /// Another sender has since given the model all of its values, so it may have caught up.
    bool may_skip = false;
  };

  void require_order(const Update& update) const;
  void advance(const Update& update);

  /// The latest sender is the last.
  std::vector<Position> positions_;
};

}  // namespace ironpickle::internal
