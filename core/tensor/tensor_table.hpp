// The tensors of one message, as views of storages that are each written once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

/// A stretch of live memory that a message holds.
struct StoragePart {
  std::shared_ptr<Storage> storage;
  /// C++ code can reach it, so the receiver must be able to write to it.
  bool needs_writing = false;
};

class TensorTable {
 public:
  /// Keeps the tensor alive, so that no other can take its address. Returns its index.
  std::uint64_t add(const Tensor& tensor, bool needs_writing);

  void require_writing(std::uint64_t index) { uses_[index].needs_writing = true; }

  void clear() { uses_.clear(); }
  bool empty() const { return uses_.empty(); }
  std::vector<Tensor> tensors() const;

  struct Layout {
    std::vector<StoragePart> storages;
    std::string views;
  };

  /// Tensors whose memory overlaps share a storage, whoever made them. Memory that none of them
  /// spans is left out, and so are the gaps in a strided view that shares with no other.
  Layout lay_out() const;

 private:
  struct Use {
    Tensor tensor;
    bool needs_writing;
  };
  std::vector<Use> uses_;
};

/// The reverse of `Layout::views`. Throws CorruptError.
std::vector<Tensor> read_views(std::string_view views,
                               std::span<const std::shared_ptr<Storage>> storages);

}  // namespace ironpickle::internal
