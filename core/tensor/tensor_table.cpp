#include "core/tensor/tensor_table.hpp"

#include <algorithm>
#include <numeric>

#include "core/system/checksum.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle::internal {
namespace {

std::uintptr_t address(const std::byte* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}
std::uintptr_t low(const Tensor& tensor) { return address(tensor.view().extent.data()); }
std::uintptr_t high(const Tensor& tensor) { return low(tensor) + tensor.view().extent.size(); }

bool same_view(const TensorView& a, const TensorView& b) {
  return a.data == b.data && a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides;
}

bool has_gaps(const TensorView& view) {
  return view.size * size_of(view.dtype) < view.extent.size();
}

void append_view(std::string& out, const TensorView& view, std::size_t storage,
                 std::size_t offset) {
  append_varint(out, static_cast<std::uint64_t>(view.dtype));
  append_varint(out, storage);
  append_varint(out, offset);
  append_varint(out, view.shape.size());
  for (std::size_t axis = 0; axis != view.shape.size(); ++axis) {
    const auto stride = static_cast<std::uint64_t>(view.strides[axis]);
    append_varint(out, static_cast<std::uint64_t>(view.shape[axis]));
    append_varint(out, view.strides[axis] < 0 ? ~(stride << 1U) : stride << 1U);
  }
}

}  // namespace

std::uint64_t TensorTable::add(const Tensor& tensor, bool needs_writing, bool alone) {
  uses_.push_back({tensor, needs_writing, alone});
  return uses_.size() - 1;
}

std::uint64_t TensorTable::checksum_of(std::uint64_t row) const {
  const Tensor& tensor = uses_.at(row).tensor;
  return checksum((has_gaps(tensor.view()) ? tensor.clone() : tensor).view().extent);
}

std::vector<Tensor> TensorTable::tensors() const {
  std::vector<Tensor> all;
  all.reserve(uses_.size());
  for (const Use& use : uses_) all.push_back(use.tensor);
  return all;
}

TensorTable::Layout TensorTable::lay_out() const {
  std::vector<Tensor> all = tensors();
  std::vector<std::size_t> by_address(all.size());
  std::iota(by_address.begin(), by_address.end(), 0);
  std::sort(by_address.begin(), by_address.end(),
            [&](std::size_t a, std::size_t b) { return low(all[a]) < low(all[b]); });
  const auto can_share = [&](std::size_t i) { return all[i].size() != 0 && !uses_[i].alone; };
  std::stable_partition(by_address.begin(), by_address.end(), can_share);

  std::vector<StoragePart> parts;
  std::vector<std::size_t> part_of(all.size());
  for (auto first = by_address.begin(); first != by_address.end();) {
    std::uintptr_t end = high(all[*first]);
    auto last = first + 1;
    for (; last != by_address.end() && can_share(*last) && low(all[*last]) < end; ++last) {
      end = std::max(end, high(all[*last]));
    }
    const std::span group(first, last);
    first = last;

    const Tensor leader = all[group[0]];
    if (has_gaps(leader.view()) && std::all_of(group.begin(), group.end(), [&](std::size_t i) {
          return same_view(all[i].view(), leader.view());
        })) {
      const Tensor dense = leader.clone();
      for (const std::size_t i : group) all[i] = dense;
      end = high(dense);
    }

    StoragePart part{std::make_shared<Storage>()};
    auto owners = std::make_shared<std::vector<Tensor>>();
    std::size_t alignment = 1;
    for (const std::size_t i : group) {
      part_of[i] = parts.size();
      part.needs_writing |= uses_[i].needs_writing;
      part.storage->writable &= all[i].view().storage->writable;
      alignment = std::max(alignment, alignment_of(all[i].dtype()));
      owners->push_back(all[i]);
    }
    // The lowest view may be of bytes, and begin inside an element of another view. Starting at an
    // aligned address keeps every view aligned after the load.
    part.storage->data = all[group[0]].view().extent.data() - (low(all[group[0]]) % alignment);
    part.storage->size = end - address(part.storage->data);
    part.storage->owner = std::move(owners);
    parts.push_back(std::move(part));
  }

  // Storages are numbered by first use, so that equal values give equal bytes.
  Layout layout;
  std::vector<std::size_t> numbers(parts.size(), SIZE_MAX);
  for (std::size_t i = 0; i != all.size(); ++i) {
    const StoragePart& part = parts[part_of[i]];
    std::size_t& number = numbers[part_of[i]];
    if (number == SIZE_MAX) {
      number = layout.storages.size();
      layout.storages.push_back(part);
    }
    append_view(layout.views, all[i].view(), number,
                address(all[i].view().data) - address(part.storage->data));
  }
  return layout;
}

std::vector<Tensor> read_views(std::string_view views,
                               std::span<const std::shared_ptr<Storage>> storages) {
  std::vector<Tensor> tensors;
  for (Parser in(views, "the tensor table"); !in.done();) {
    const std::uint64_t dtype = in.varint();
    const std::uint64_t storage = in.varint();
    const auto offset = static_cast<std::int64_t>(in.varint());
    const std::size_t dimensions = in.count();
    in.require(dtype <= UINT16_MAX && storage < storages.size() && dimensions <= max_dimensions);
    Tensor::Shape shape(dimensions);
    Tensor::Shape strides(dimensions);
    for (std::size_t axis = 0; axis != dimensions; ++axis) {
      shape[axis] = static_cast<std::int64_t>(in.varint());
      const std::uint64_t zigzag = in.varint();
      strides[axis] =
          static_cast<std::int64_t>((zigzag & 1U) != 0 ? ~(zigzag >> 1U) : zigzag >> 1U);
    }
    auto tensor = make_view(storages[storage], offset, static_cast<DType>(dtype), std::move(shape),
                            std::move(strides));
    if (!tensor) throw_corrupt("a tensor's dtype, shape or strides do not fit its storage");
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

}  // namespace ironpickle::internal
