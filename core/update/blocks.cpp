#include "core/update/blocks.hpp"

#include "core/tensor/strided_copy.hpp"

namespace ironpickle::internal {
namespace {

/// Cuts a run of a view's elements into boxes, at most two for each axis. `use` gets each box, and
/// a view of the same shape on its place in `dense`.
template <class Use>
void for_each_box(const TensorView& view, std::size_t start, std::span<std::byte> dense, Use use) {
  const auto item = static_cast<std::int64_t>(size_of(view.dtype));
  const std::size_t rank = view.shape.size();
  Tensor::Shape steps(rank, 1);
  for (std::size_t axis = rank - 1; axis != 0; --axis)
    steps[axis - 1] = steps[axis] * view.shape[axis];

  const std::int64_t first = static_cast<std::int64_t>(start) / item;
  const std::int64_t end = first + (std::ssize(dense) / item);
  for (std::int64_t at = first; at != end;) {
    TensorView box = view;
    // The box takes whole steps of the outermost axis that has room for one from here.
    for (std::size_t axis = 0;; ++axis) {
      const std::int64_t index = at / steps[axis] % view.shape[axis];
      box.data += index * view.strides[axis] * item;
      box.shape[axis] = 1;
      if (at % steps[axis] != 0 || end - at < steps[axis]) continue;
      box.shape[axis] = std::min((end - at) / steps[axis], view.shape[axis] - index);
      box.size = static_cast<std::size_t>(box.shape[axis] * steps[axis]);
      break;
    }
    std::byte* place = dense.data() + ((at - first) * item);
    use(box, TensorView{nullptr, place, view.dtype, box.shape, steps, box.size});
    at += static_cast<std::int64_t>(box.size);
  }
}

}  // namespace

TensorBlock::TensorBlock(const Tensor& tensor, std::size_t index)
    : view_(&tensor.view()), start_(index * block_size) {
  const std::size_t size = size_of_block(index, bytes_in(tensor));
  if (view_->contiguous) {
    bytes_ = {view_->data + start_, size};
    return;
  }
  buffer_.resize(size);
  bytes_ = buffer_;
  for_each_box(*view_, start_, bytes_,
               [](const TensorView& box, const TensorView& dense) { copy_values(dense, box); });
}

void TensorBlock::store() const {
  if (!view_->contiguous) for_each_box(*view_, start_, bytes_, copy_values);
}

}  // namespace ironpickle::internal
