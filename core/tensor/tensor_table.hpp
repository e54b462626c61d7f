// The tensors of one message. Memory that several of them share is written once, and they share it
// again after the load.
//
// The graph refers to a tensor by its row in this table. Once all are known, `lay_out` groups those
// that have bytes in common (overlap.hpp), and gives each group one storage, which holds no byte
// that they do not cover (packing.hpp). Each row then becomes a view: a storage, an offset, a shape
// and strides. With a matrix `w` of 100 rows:
//
//   w and its transpose         one storage of 100 rows, and two views
//   rows 0-9 and rows 5-19      one storage of 20 rows, and two views
//   rows 0-9 and rows 90-99     two storages of 10 rows
//   two columns                 two storages, each with a dense copy of its column
//   a column and its top half   one storage with a dense copy of the column, and two views
//
// Only addresses are compared, so this also finds sharing between a NumPy array, a framework's
// tensor and a C++ one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

/// A range of live memory, or a copy of parts of it, that becomes one storage of a message.
struct StoragePart {
  std::shared_ptr<Storage> storage;
  /// C++ code can reach it, so the receiver must be able to write to it.
  bool needs_writing = false;
};

class TensorTable {
 public:
  /// Keeps the tensor alive, so that no other can take its address. Returns its row. One that is
  /// `alone` gets a storage of its own, whatever it overlaps.
  std::uint64_t add(const Tensor& tensor, bool needs_writing, bool alone = false);

  /// Adds a copy of a tensor whose memory may not last as long as the table.
  std::uint64_t add_copy(const Tensor& tensor);
  /// Each row's view, as it was before any such copy.
  std::vector<ViewKey> origins() const;

  /// A fast hash of the row's values as they are now, to notice a change.
  std::uint64_t checksum_of(std::uint64_t row) const;

  void require_writing(std::uint64_t index) { uses_[index].needs_writing = true; }

  void clear() { uses_.clear(); }
  std::size_t size() const { return uses_.size(); }
  bool empty() const { return uses_.empty(); }
  std::vector<Tensor> tensors() const;

  struct Layout {
    std::vector<StoragePart> storages;
    /// The encoded Tensors section.
    std::string views;
  };

  Layout lay_out() const;

 private:
  struct Use {
    Tensor tensor;
    bool needs_writing;
    bool alone;
    /// What it is a copy of. Only its layout and its address may be read.
    Tensor origin{};
  };
  std::vector<Use> uses_;
};

/// The reverse of `Layout::views`. Throws CorruptError.
std::vector<Tensor> read_views(std::string_view views,
                               std::span<const std::shared_ptr<Storage>> storages);

}  // namespace ironpickle::internal
