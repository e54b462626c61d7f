#include "core/graph/copy.hpp"

#include <algorithm>

#include "core/graph/graph_reader.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/value/settle.hpp"

namespace ironpickle::internal {
namespace {

std::vector<Tensor> copy_tensors(const TensorTable& table) {
  const TensorTable::Layout layout = table.lay_out();
  Storages originals(layout.storages.size());
  std::ranges::transform(layout.storages, originals.begin(), &StoragePart::storage);
  return read_views(layout.views, copy_storages(originals));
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
  if (!record.has(abi::flag::found) || record.declaration->copy == nullptr)
    return copy(record, value, false, nullptr, settle);
  Value made(record);
  record.declaration->copy(made.get(), value);
  made.mark_constructed();
  if (settle == Settle::now) Settler().run(&record, made.get());
  return made;
}

void shallow_copy_into(const abi::TypeRecord& record, void* existing, const void* value,
                       Settle settle) {
  copy(record, value, false, existing, settle);
}

}  // namespace ironpickle::internal
