#include "core/tensor/tensor_table.hpp"

#include "core/system/checksum.hpp"
#include "core/tensor/overlap.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/pattern.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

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

std::uint64_t TensorTable::add_copy(const Tensor& tensor) {
  uses_.push_back({clone_with_layout(tensor), true, true, tensor});
  return uses_.size() - 1;
}

std::vector<ViewKey> TensorTable::origins() const {
  std::vector<ViewKey> all;
  all.reserve(uses_.size());
  for (const Use& use : uses_) all.push_back(key_of(use.origin ? use.origin : use.tensor));
  return all;
}

std::uint64_t TensorTable::checksum_of(std::uint64_t row) const {
  Tensor tensor = uses_.at(row).tensor;
  if (has_gaps(tensor.view())) pack({&tensor, 1});
  return checksum(tensor.view().extent);
}

std::vector<Tensor> TensorTable::tensors() const {
  std::vector<Tensor> all;
  all.reserve(uses_.size());
  for (const Use& use : uses_) all.push_back(use.tensor);
  return all;
}

TensorTable::Layout TensorTable::lay_out() const {
  std::vector<Tensor> all = tensors();
  std::vector<StoragePart> parts;
  std::vector<std::size_t> part_of(all.size());
  Group sharing;
  for (std::size_t row = 0; row != all.size(); ++row) {
    if (uses_[row].alone || all[row].size() == 0) {
      part_of[row] = parts.size();
      parts.push_back({pack({&all[row], 1}), uses_[row].needs_writing});
    } else {
      sharing.push_back(row);
    }
  }
  std::vector<Tensor> members;
  for (const Group& group : group_by_overlap(all, sharing)) {
    members.clear();
    for (const std::size_t row : group) members.push_back(std::move(all[row]));
    StoragePart part{pack(members)};
    for (std::size_t i = 0; i != group.size(); ++i) {
      all[group[i]] = std::move(members[i]);
      part_of[group[i]] = parts.size();
      part.needs_writing |= uses_[group[i]].needs_writing;
    }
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
                static_cast<std::size_t>(all[i].view().data - part.storage->data));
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
