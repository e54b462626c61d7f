// Where `gradient_of` keeps the gradients of parameters, during one backward pass of a layer.
//
// A tape belongs to the thread that runs the pass, and not to a layer. So a layer has no state for
// it, and a child's gradients reach the tape by whichever way its parent calls it.
//
// A member is known by its *place*: the view of its elements. But the buffer of a vector or a
// matrix may move during a call (see bindings/native/objects/loans.hpp), so for those the address
// is that of the member itself.
#pragma once

#include <map>
#include <vector>

#include "core/tensor/tensor_view.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// While one exists, it is its thread's tape.
class GradientTape {
 public:
  GradientTape();
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;
  ~GradientTape();

  /// Null if this thread has none.
  static GradientTape* current();
  /// The same, or throws Error.
  static GradientTape& required();
  static bool is_open_anywhere();

  /// A value of the record's type, which is zeros at first and lasts as long as the tape.
  void* gradient_at(const ViewKey& place, const abi::TypeRecord& record);
  /// One place comes twice if it was asked for both as a Tensor and as the member's own type.
  std::vector<std::pair<ViewKey, Tensor>> gradients() const;

 private:
  GradientTape* outer_;
  std::map<std::pair<ViewKey, abi::Kind>, Value> values_;
};

}  // namespace ironpickle::internal
