#include "bindings/native/objects/loan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/graph/compose.hpp"
#include "core/tensor/tensor_view.hpp"

namespace ironpickle::python {
namespace {

struct MergeAxis {
  std::int64_t length;
  /// In bytes.
  std::int64_t window_step;
  std::int64_t matrix_step;
};

/// Stores only into elements that differ, as another thread may be working on the rest.
template <std::size_t size>
void merge_elements(std::span<const MergeAxis> axes, std::byte* window, std::byte* agreed,
                    std::byte* matrix, bool refreshes) {
  const MergeAxis axis = axes.front();
  for (std::int64_t i = 0; i != axis.length; ++i) {
    std::byte* ours = window + i * axis.window_step;
    std::byte* before = agreed + i * axis.window_step;
    std::byte* theirs = matrix + i * axis.matrix_step;
    if (axes.size() > 1) {
      merge_elements<size>(axes.subspan(1), ours, before, theirs, refreshes);
    } else if (std::memcmp(ours, before, size) != 0) {
      std::memcpy(theirs, std::memcpy(before, ours, size), size);
    } else if (refreshes && std::memcmp(theirs, before, size) != 0) {
      std::memcpy(ours, std::memcpy(before, theirs, size), size);
    }
  }
}

}  // namespace

MatrixLoan::MatrixLoan(const abi::TypeRecord& record, void* value, bool is_fixed)
    : record(&record), value(value), is_fixed(is_fixed), window_(matrix()) {}

Tensor MatrixLoan::matrix() const { return borrowed_tensor(*record, value); }

void MatrixLoan::remember_window() {
  const std::span<std::byte> extent = window_.view().extent;
  agreed_.assign(extent.begin(), extent.end());
}

void MatrixLoan::part() {
  remember_window();
  // From what was remembered, since NumPy may be writing on another thread, without the GIL.
  const auto offset = window_.view().data - window_.view().extent.data();
  const auto storage = std::make_shared<Storage>(Storage{agreed_.data(), agreed_.size(), nullptr});
  Tensor form = make_view(storage, offset, window_.dtype(), window_.shape(), window_.strides())
                    .value_or(window_);
  const Value copy = from_form(*record, &form);
  spare_ = Value::blank(*record);
  record->move_into(spare_.get(), value);
  record->move_into(value, copy.get());
}

void MatrixLoan::begin_apart() {
  Tensor form = matrix();
  spare_ = from_form(*record, &form);
  window_ = borrowed_tensor(*record, spare_.get());
  remember_window();
}

void MatrixLoan::join() {
  record->move_into(value, spare_.get());
  spare_ = Value();
  agreed_ = std::vector<std::byte>();
}

bool MatrixLoan::was_written() const {
  return std::memcmp(window_.view().extent.data(), agreed_.data(), agreed_.size()) != 0;
}

void MatrixLoan::merge(const Tensor& matrix, bool refreshes) {
  const TensorView& window = window_.view();
  const auto size = static_cast<std::int64_t>(size_of(window.dtype));
  std::vector<MergeAxis> axes;
  for (std::size_t i = 0; i != window.shape.size(); ++i) {
    if (window.shape[i] != 1)
      axes.push_back({window.shape[i], window.strides[i] * size, matrix.strides()[i] * size});
  }
  if (axes.empty()) axes.push_back({1, 0, 0});
  std::ranges::sort(axes, std::greater(), &MergeAxis::window_step);
  constexpr std::array by_size{&merge_elements<1>, &merge_elements<2>, &merge_elements<4>,
                               &merge_elements<8>, &merge_elements<16>};
  by_size.at(std::countr_zero(size_of(window.dtype)))(
      axes, window.data, agreed_.data() + (window.data - window.extent.data()), matrix.view().data,
      refreshes);
}

}  // namespace ironpickle::python
