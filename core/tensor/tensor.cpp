#include "ironpickle/core/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tensor/strided_copy.hpp"
#include "core/tensor/tensor_view.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {
namespace {

using internal::TensorView;
using internal::uninitialised;

std::string describe_list(const Tensor::Shape& numbers) {
  std::string text = "[";
  for (const std::int64_t number : numbers)
    text += (text.size() > 1 ? ", " : "") + std::to_string(number);
  return text + "]";
}

struct DenseLayout {
  Tensor::Shape strides;
  std::size_t bytes = 0;
};

DenseLayout dense_layout(const Tensor::Shape& shape, DType dtype) {
  Tensor::Shape strides(shape.size());
  std::int64_t count = 1;
  std::int64_t bytes = 0;
  bool invalid = false;
  for (std::size_t axis = shape.size(); axis-- != 0;) {
    strides[axis] = count;
    invalid |= shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis], &count);
  }
  if (invalid || __builtin_mul_overflow(count, static_cast<std::int64_t>(size_of(dtype)), &bytes)) {
    throw Error("a tensor cannot have the shape " + describe_list(shape) +
                ": a size is negative or too large.");
  }
  return {std::move(strides), static_cast<std::size_t>(bytes)};
}

Tensor checked_view(std::shared_ptr<internal::Storage> storage, std::int64_t byte_offset,
                    DType dtype, const Tensor::Shape& shape, const Tensor::Shape& strides) {
  if (shape.size() > internal::max_dimensions) {
    throw Error("a tensor may have 64 dimensions, and this one has " +
                std::to_string(shape.size()) + ". Merge some.");
  }
  if (auto made = make_view(std::move(storage), byte_offset, dtype, shape, strides))
    return std::move(*made);
  throw Error("a " + internal::describe_tensor(dtype, shape) + " with strides " +
              describe_list(strides) +
              " does not fit its memory. Every element must be inside it and aligned.");
}

void require_axis(const Tensor& tensor, std::size_t axis) {
  if (axis >= tensor.shape().size())
    throw Error("a " + tensor.describe() + " has no axis " + std::to_string(axis) + ".");
}

}  // namespace

std::string internal::describe_tensor(DType dtype, const Tensor::Shape& shape) {
  return std::string(name_of(dtype)) + describe_list(shape);
}

Tensor internal::uninitialised(const Tensor::Shape& shape, DType dtype) {
  const DenseLayout layout = dense_layout(shape, dtype);
  return checked_view(internal::allocate_storages(std::array{layout.bytes})[0], 0, dtype, shape,
                      layout.strides);
}

Tensor internal::on_storage(const Tensor& tensor, Storage storage) {
  auto view = std::make_shared<TensorView>(tensor.view());
  view->storage = std::make_shared<Storage>(std::move(storage));
  return Tensor(std::move(view));
}

Tensor internal::clone_with_layout(const Tensor& tensor) {
  const TensorView& view = tensor.view();
  if (view.size == 0 || view.extent.size() != view.size * size_of(view.dtype))
    return tensor.clone();
  const std::shared_ptr<Storage> storage = allocate_storages(std::array{view.extent.size()})[0];
  std::memcpy(storage->data, view.extent.data(), view.extent.size());
  return checked_view(storage, view.data - view.extent.data(), view.dtype, view.shape,
                      view.strides);
}

Tensor Tensor::zeros(const Shape& shape, DType dtype) {
  Tensor tensor = uninitialised(shape, dtype);
  std::memset(tensor.data(), 0, tensor.view().extent.size());
  return tensor;
}

Tensor Tensor::wrap(void* data, const Shape& shape, DType dtype, std::shared_ptr<void> owner) {
  const DenseLayout layout = dense_layout(shape, dtype);
  const internal::Storage storage{static_cast<std::byte*>(data), layout.bytes, std::move(owner)};
  return checked_view(std::make_shared<internal::Storage>(storage), 0, dtype, shape,
                      layout.strides);
}

const TensorView& Tensor::view() const {
  if (!view_) throw Error("this tensor is undefined. Assign one to it before using it.");
  return *view_;
}

DType Tensor::dtype() const { return view().dtype; }
const Tensor::Shape& Tensor::shape() const { return view().shape; }
const Tensor::Shape& Tensor::strides() const { return view().strides; }
std::size_t Tensor::size() const { return view().size; }
bool Tensor::is_contiguous() const { return view().contiguous; }
void* Tensor::data() const { return view().data; }

std::string Tensor::describe() const {
  return view_ ? internal::describe_tensor(dtype(), shape()) : "undefined tensor";
}

void* Tensor::contiguous_data(DType expected) const {
  if (dtype() != expected) {
    throw Error("expected a " + std::string(name_of(expected)) + " tensor, and got a " +
                describe() + ". Convert it first.");
  }
  if (!is_contiguous())
    throw Error("this " + describe() + " is not contiguous. Call contiguous() first.");
  return data();
}

void Tensor::require_size(std::size_t count) const {
  if (count != size())
    throw Error("a " + describe() + " cannot be made of " + std::to_string(count) + " values.");
}

Tensor Tensor::clone() const {
  Tensor copy = uninitialised(shape(), dtype());
  copy_values(copy.view(), view());
  return copy;
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

void Tensor::copy_from(const Tensor& source) {  // NOLINT(readability-make-member-function-const)
  if (source.dtype() != dtype() || source.shape() != shape()) {
    throw Error("cannot copy a " + source.describe() + " into a " + describe() + ".");
  }
  const std::span<std::byte> to = view().extent;
  const std::span<std::byte> from = source.view().extent;
  const bool overlap = to.data() < from.data() + from.size() && from.data() < to.data() + to.size();
  copy_values(view(), (overlap ? source.clone() : source).view());
}

Tensor Tensor::transpose(std::size_t first_axis, std::size_t second_axis) const {
  require_axis(*this, std::max(first_axis, second_axis));
  Shape new_shape = shape();
  Shape new_strides = strides();
  std::swap(new_shape[first_axis], new_shape[second_axis]);
  std::swap(new_strides[first_axis], new_strides[second_axis]);
  return as_strided(new_shape, new_strides);
}

Tensor Tensor::slice(std::size_t axis, std::int64_t begin, std::int64_t end) const {
  require_axis(*this, axis);
  if (begin < 0 || begin > end || end > shape()[axis]) {
    throw Error("a " + describe() + " has no slice " + describe_list({begin, end}) + " on axis " +
                std::to_string(axis) + ".");
  }
  Shape new_shape = shape();
  new_shape[axis] = end - begin;
  return as_strided(new_shape, strides(),
                    begin != end && size() != 0 ? begin * strides()[axis] : 0);
}

Tensor Tensor::as_strided(const Shape& shape, const Shape& strides, std::int64_t offset) const {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(offset, static_cast<std::int64_t>(size_of(dtype())), &bytes) ||
      __builtin_add_overflow(bytes, view_->data - view_->storage->data, &bytes)) {
    bytes = -1;
  }
  return checked_view(view_->storage, bytes, dtype(), shape, strides);
}

}  // namespace ironpickle
