#include "core/graph/copy.hpp"

#include "core/graph/graph_reader.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/system/block_copy.hpp"

namespace ironpickle::internal {
namespace {

std::vector<Tensor> copy_tensors(const TensorTable& table) {
  const TensorTable::Layout layout = table.lay_out();
  std::vector<std::size_t> sizes;
  sizes.reserve(layout.storages.size());
  for (const StoragePart& part : layout.storages) sizes.push_back(part.storage->size);
  const std::vector<std::shared_ptr<Storage>> copies = allocate_storages(sizes);
  std::vector<Transfer> transfers;
  transfers.reserve(sizes.size());
  for (std::size_t i = 0; i != sizes.size(); ++i)
    transfers.push_back({copies[i]->data, layout.storages[i].storage->data, sizes[i]});
  copy_blocks(transfers);
  return read_views(layout.views, copies);
}

/// Builds a new value unless one is given.
Value copy(const abi::TypeRecord& record, const void* value, bool deep, void* existing,
           Settle settle) {
  std::vector<Object> externals;
  GraphWriter out;
  if (!deep) out.externals = &externals;
  if (existing == nullptr) require_buildable(record);
  out.write_root(record, value);

  TypeTable types;
  GraphReader in({out.data(), out.size()}, types, trusted_without_limits(), 0);
  for (const UsedType& used : out.types) {
    types.push_back(
        {.name = used.type->name, .schema_bytes = used.type->schema_bytes(), .named = used.type});
  }
  in.tensors = deep ? copy_tensors(out.tensors) : out.tensors.tensors();
  in.externals = externals;
  existing != nullptr ? in.read_root_into(record, existing) : in.read_root(record);
  in.unsettled &= settle == Settle::now;
  in.finish();
  return in.take_root();
}

}  // namespace

Value deep_copy(const abi::TypeRecord& record, const void* value, void* existing) {
  return copy(record, value, true, existing, Settle::now);
}

Value shallow_copy(const abi::TypeRecord& record, const void* value, Settle settle) {
  return copy(record, value, false, nullptr, settle);
}

void shallow_copy_into(const abi::TypeRecord& record, void* existing, const void* value,
                       Settle settle) {
  copy(record, value, false, existing, settle);
}

}  // namespace ironpickle::internal
