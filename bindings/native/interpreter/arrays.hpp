// Tensors as NumPy arrays, and anything array-like as a tensor, sharing memory wherever it can.
#pragma once

#include <optional>

#include "bindings/native/interpreter/gil.hpp"
#include "core/tensor/tensor_view.hpp"

namespace ironpickle::python {

/// A storage as Python sees it: a buffer, and the base of every array that views it.
struct StorageObject {
  std::shared_ptr<Storage> storage;
};

py::object to_array(const Tensor& tensor);

/// A NumPy array as it is, even if it is read-only. Nothing if a tensor cannot have its dtype or
/// layout.
std::optional<Tensor> view_of_array(py::handle array);

/// Shares the memory, unless it is read-only, misaligned or big-endian, or torch has negated it by
/// a flag. The memory stays valid if a torch tensor moves to other memory. Raises TypeError.
Tensor to_tensor(py::handle object);
/// Whether it is a tuple or a list with arrays in it, which NumPy would stack and cast.
bool holds_arrays(py::handle object);

/// The same, and a read-only array is shared too, for one who only reads it.
Tensor view_or_copy_of(py::handle object);
/// Never a copy. Raises TypeError.
Tensor view_of(py::handle object);

/// The memory of a contiguous buffer.
std::shared_ptr<Storage> storage_of_buffer(py::handle object);

}  // namespace ironpickle::python
