// What is behind a Tensor: a storage, and a layout that has been checked against it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/system/checksum.hpp"
#include "ironpickle/core/tensor.hpp"

namespace ironpickle::internal {

struct Lender;

struct Storage {
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<void> owner;
  /// A C++ field's storage is read-only only if the user has asked for zero-copy loads.
  bool writable = true;
  /// For a layer's parameter that is read-only because its getter gives a copy.
  bool is_copy = false;
  /// For a layer's parameter on an adapted value's own memory, which `owner` does not keep.
  std::shared_ptr<const Lender> lender{};
};
using Storages = std::vector<std::shared_ptr<Storage>>;

inline constexpr std::size_t storage_alignment = 64;
inline constexpr std::size_t max_dimensions = 64;

/// Aligned, uninitialised storages. The large ones lie in one mapping of huge pages, but each gives
/// its own pages back when it is freed.
std::vector<std::shared_ptr<Storage>> allocate_storages(std::span<const std::size_t> sizes);

/// For copies that need no checksum. A large one uses several threads.
Storages copy_storages(const Storages& originals);
/// The same, for copies that are freed together and soon taken again: see `borrow_spare_memory`.
Storages snapshot_storages(const Storages& originals);

struct TensorView {
  std::shared_ptr<Storage> storage;
  std::byte* data;
  DType dtype;
  Tensor::Shape shape;
  Tensor::Shape strides;
  std::size_t size = 0;
  bool contiguous = true;
  /// From the lowest byte that it reaches to the highest.
  std::span<std::byte> extent{};
};

/// Nothing, unless the dtype is known, and every element is aligned and inside the storage.
std::optional<Tensor> make_view(std::shared_ptr<Storage> storage, std::int64_t byte_offset,
                                DType dtype, Tensor::Shape shape, Tensor::Shape strides);

Tensor uninitialised(const Tensor::Shape& shape, DType dtype);

/// For messages: "float32[2, 3]".
std::string describe_tensor(DType dtype, const Tensor::Shape& shape);

/// Equal for tensors that are the same view of the same memory.
using ViewKey = std::tuple<void*, DType, Tensor::Shape, Tensor::Shape>;
inline ViewKey key_of(const Tensor& tensor) {
  return {tensor.data(), tensor.dtype(), tensor.shape(), tensor.strides()};
}

/// Whether it is on memory that it does not keep alive, as the form of an adapted matrix is.
inline bool is_borrowed(const Tensor& tensor) {
  return tensor && tensor.view().storage->owner.use_count() == 0;
}

/// The same view of the same memory, through another description of its storage.
Tensor on_storage(const Tensor& tensor, Storage storage);

/// A copy with the same strides, unless it has gaps.
Tensor clone_with_layout(const Tensor& tensor);

/// To notice a change in place. It depends on the order of the elements in memory.
inline std::uint64_t checksum_of_elements(const Tensor& tensor) {
  const bool is_dense = tensor.view().extent.size() == tensor.size() * size_of(tensor.dtype());
  return checksum((is_dense ? tensor : tensor.clone()).view().extent);
}

std::span<const DType> all_dtypes();
std::size_t alignment_of(DType dtype);

}  // namespace ironpickle::internal
