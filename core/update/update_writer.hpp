// The sending end of weight updates. It keeps one copy of each parameter that it has sent.
#pragma once

#include <map>

#include "core/tensor/parameter_names.hpp"
#include "core/tensor/tensor_view.hpp"
#include "core/update/update.hpp"

namespace ironpickle::internal {

class UpdateWriter {
 public:
  /// A parameter that shares memory with a chosen one is sent too, since the receiver's changes
  /// with it. Throws SaveError. If it fails once it has begun to compare, it is as after `reset`.
  void write(const StateDict& parameters, Only only, const Allocate& allocate);

  /// Drops the copies, so that the next update holds every value.
  void reset() { copies_.clear(); }

 private:
  /// What was last sent of a parameter, in row-major order, with each block's checksum.
  struct Copy {
    DType dtype = DType::float32;
    Tensor::Shape shape;
    std::shared_ptr<Storage> values;
    std::vector<std::uint64_t> sums;
  };
  /// By all of the parameter's names.
  using Copies = std::map<std::vector<std::string>, Copy>;
  class Comparison;

  std::uint64_t identity_ = new_identity();
  std::uint64_t written_ = 0;
  Copies copies_;
};

}  // namespace ironpickle::internal
