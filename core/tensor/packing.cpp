#include "core/tensor/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tensor/overlap.hpp"
#include "core/tensor/pattern.hpp"
#include "core/tensor/strided_copy.hpp"

namespace ironpickle::internal {
namespace {

/// Each cut deals with one axis of the parent array. The limit bounds the cost of odd strides.
constexpr int most_nested_cuts = 8;

/// What a move must keep true, for the widest dtype. Both are powers of two.
struct Grain {
  /// A stride is a whole number of elements.
  std::int64_t item = 1;
  std::int64_t alignment = 1;
};

Grain grain_of(std::span<const Tensor> tensors) {
  Grain grain;
  for (const Tensor& tensor : tensors) {
    grain.item = std::max(grain.item, static_cast<std::int64_t>(size_of(tensor.dtype())));
    grain.alignment =
        std::max(grain.alignment, static_cast<std::int64_t>(alignment_of(tensor.dtype())));
  }
  return grain;
}

std::int64_t end_of(std::span<const Pattern> patterns) {
  return std::ranges::max_element(patterns, {}, &Pattern::end)->end();
}

/// Moves the patterns close to 0 and to each other. Two bytes are the same afterwards only if they
/// were before.
void squeeze(std::span<Pattern> patterns, Grain grain, int cuts_left) {
  const std::int64_t lowest = std::ranges::min_element(patterns, {}, &Pattern::start)->start;
  for (Pattern& pattern : patterns) pattern.start -= lowest & -grain.alignment;
  if (cuts_left == 0) return;

  std::vector<Pattern> simple(patterns.size());
  std::ranges::transform(patterns, simple.begin(), simplified);
  for (const std::int64_t period : periods_of(simple)) {
    const auto origin = period % grain.item == 0 ? origin_for(simple, period) : std::nullopt;
    if (!origin) continue;
    std::vector<Pattern> rows;
    std::vector<Pattern> columns;
    for (const Pattern& pattern : patterns) {
      rows.push_back(rows_of(pattern, *origin, period));
      columns.push_back(columns_of(pattern, *origin, period));
      columns.back().start += *origin & (grain.alignment - 1);
    }
    squeeze(rows, {}, cuts_left - 1);
    squeeze(columns, grain, cuts_left - 1);
    const std::int64_t width = (end_of(columns) + grain.item - 1) & -grain.item;
    for (std::size_t i = 0; i != patterns.size(); ++i) {
      patterns[i] = std::move(columns[i]);
      patterns[i].start += rows[i].start * width;
      for (std::size_t axis = 0; axis != rows[i].axes.size(); ++axis)
        patterns[i].axes[axis].stride += rows[i].axes[axis].stride * width;
    }
    return;
  }
}

std::vector<Pattern> squeezed(std::span<const Tensor> tensors) {
  std::vector<Pattern> patterns;
  for (const Tensor& tensor : tensors) patterns.push_back(pattern_of(tensor.view()));
  squeeze(patterns, grain_of(tensors), most_nested_cuts);
  return patterns;
}

/// A copy of the tensor at that place, with its axes in their old directions.
Tensor copy_to(const std::shared_ptr<Storage>& storage, const Pattern& place,
               const Tensor& tensor) {
  std::int64_t offset = place.start;
  Tensor::Shape strides = tensor.strides();
  for (std::size_t axis = 0; axis != strides.size(); ++axis) {
    const auto [length, stride] = place.axes[axis];
    if (length == 1) continue;
    if (strides[axis] < 0) offset += (length - 1) * stride;
    strides[axis] = (strides[axis] < 0 ? -stride : stride) / place.run;
  }
  Tensor copy = make_view(storage, offset, tensor.dtype(), tensor.shape(), strides).value();
  copy_values(copy.view(), tensor.view());
  return copy;
}

std::shared_ptr<Storage> copy_together(std::span<Tensor> tensors) {
  const std::vector<Pattern> places = squeezed(tensors);
  const auto size = static_cast<std::size_t>(end_of(places));
  std::shared_ptr<Storage> storage = allocate_storages(std::array{size})[0];
  std::memset(storage->data, 0, size);
  for (std::size_t i = 0; i != tensors.size(); ++i)
    tensors[i] = copy_to(storage, places[i], tensors[i]);
  return storage;
}

bool runs_backwards(const Tensor& tensor) {
  return std::ranges::any_of(tensor.strides(), [](std::int64_t stride) { return stride < 0; });
}

bool is_expanded(const Tensor& tensor, std::size_t axis) {
  return tensor.strides()[axis] == 0 && tensor.shape()[axis] > 1;
}

Tensor unexpanded(const Tensor& tensor) {
  Tensor::Shape shape = tensor.shape();
  for (std::size_t axis = 0; axis != shape.size(); ++axis) {
    if (is_expanded(tensor, axis)) shape[axis] = 1;
  }
  return tensor.as_strided(shape, tensor.strides());
}

/// Row-major, as NumPy's own pickles are, but an expanded axis stays so.
Tensor dense_copy(const Tensor& tensor) {
  const Tensor values = unexpanded(tensor).clone();
  Tensor::Shape strides = values.strides();
  for (std::size_t axis = 0; axis != strides.size(); ++axis) {
    if (is_expanded(tensor, axis)) strides[axis] = 0;
  }
  return values.as_strided(tensor.shape(), strides);
}

/// Sliding windows over a column have gaps too, but a dense copy would repeat each element.
bool is_smaller_squeezed(const Tensor& tensor) {
  const auto size = static_cast<std::size_t>(end_of(squeezed({&tensor, 1})));
  return size < unexpanded(tensor).size() * size_of(tensor.dtype());
}

bool are_one_view(std::span<const Tensor> tensors) {
  return std::ranges::all_of(tensors.subspan(1), [&](const Tensor& other) {
    return other.data() == tensors[0].data() && key_of(other) == key_of(tensors[0]);
  });
}

/// Nothing if the lowest view is of bytes, and begins at an address that would misalign the others
/// after a load. The bytes before it belong to no view, so they cannot serve as padding.
std::shared_ptr<Storage> in_place(std::span<const Tensor> tensors) {
  std::byte* low = tensors[0].view().extent.data();
  std::byte* high = low;
  bool writable = false;  // A read-only view of writable memory only guards it.
  for (const Tensor& tensor : tensors) {
    const TensorView& view = tensor.view();
    low = std::min(low, view.extent.data());
    high = std::max(high, view.extent.data() + view.extent.size());
    writable |= view.storage->writable;
  }
  if (reinterpret_cast<std::intptr_t>(low) % grain_of(tensors).alignment != 0) return nullptr;
  std::shared_ptr<void> owner = tensors[0].view().storage;
  if (tensors.size() > 1)
    owner = std::make_shared<std::vector<Tensor>>(tensors.begin(), tensors.end());
  return std::make_shared<Storage>(
      Storage{low, static_cast<std::size_t>(high - low), std::move(owner), writable});
}

}  // namespace

std::shared_ptr<Storage> pack(std::span<Tensor> tensors) {
  const bool gaps = have_gaps(tensors);
  const bool backwards = runs_backwards(tensors[0]);
  if ((gaps || backwards) && are_one_view(tensors) &&
      (backwards || !is_smaller_squeezed(tensors[0]))) {
    std::ranges::fill(tensors, dense_copy(tensors[0]));
    return tensors[0].view().storage;
  }
  std::shared_ptr<Storage> storage = gaps ? nullptr : in_place(tensors);
  return storage ? storage : copy_together(tensors);
}

}  // namespace ironpickle::internal
