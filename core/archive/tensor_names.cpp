#include "core/archive/tensor_names.hpp"

#include <algorithm>

#include "core/system/stack.hpp"
#include "core/value/walk.hpp"
#include "reflect/byte_string.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

constexpr int deepest = 400;

std::string numbered(std::size_t row) { return "#" + std::to_string(row); }

}  // namespace

std::string join_names(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

TensorNamer::TensorNamer(const TensorTable& table) {
  const std::vector<Tensor> tensors = table.tensors();
  for (std::size_t row = 0; row != tensors.size(); ++row) {
    if (rows_.emplace(key_of(tensors[row]), row).second) unnamed_.insert(row);
  }
}

void TensorNamer::add(const std::string& name, const Tensor& tensor) {
  ++finds_;
  const auto found = rows_.find(key_of(tensor));
  if (found == rows_.end() || !added_.emplace(name, found->second).second) return;
  add_row(name.empty() ? "value" : name, found->second);
  unnamed_.erase(found->second);
}

void TensorNamer::add_row(std::string name, std::size_t row) {
  while (!taken_.insert(name).second) name += numbered(row);
  append_counted(section_, name);
  append_varint(section_, row);
}

void TensorNamer::search(const std::string& name, const abi::TypeRecord& record, void* value) {
  if (rows_.empty()) return;
  const bool is_root = open_.insert(value).second;
  search(name, record, value, 0);
  if (is_root) open_.erase(value);
}

void TensorNamer::search(const std::string& name, const abi::TypeRecord& record, void* value,
                         int depth) {
  cycles_ += depth >= deepest ? 1 : 0;  // What lies below is unknown.
  if (depth >= deepest || !may_hold_tensors(record)) return;
  with_enough_stack([&] {
    if (record.kind == abi::Kind::tensor) {
      if (const Tensor& tensor = *static_cast<Tensor*>(value)) add(name, tensor);
    } else if (record.pointer == nullptr) {
      for_each_part(record, value, [&](const Part& part) {
        if (may_hold_tensors(*part.record))
          search(join_names(name, part.name()), *part.record, part.value, depth + 1);
      });
    } else if (const Object object = pointee_of(record, value); object.type != nullptr) {
      search_object(name, object, depth + 1);
    }
  });
}

void TensorNamer::search_object(const std::string& name, const Object& object, int depth) {
  void* address = object.owner.get();
  const auto [entry, is_new] = seen_.try_emplace(address, Seen::with_tensors);
  Seen& seen = entry->second;
  const bool is_cyclic = open_.contains(address) || seen == Seen::before_a_cycle;
  cycles_ += is_cyclic ? 1 : 0;
  if (open_.contains(address) || seen == Seen::without_tensors || (is_cyclic && repeats_a_cycle_))
    return;
  if (!is_new && repeats_left_ == 0) return;
  repeats_left_ -= is_new ? 0 : 1;

  const auto [finds, cycles] = std::pair(finds_, cycles_);
  const bool outer = std::exchange(repeats_a_cycle_, repeats_a_cycle_ || is_cyclic);
  open_.insert(address);
  search(name, *object.type->record, address, depth);
  if (on_object && on_object(name, object)) ++finds_;
  open_.erase(address);
  repeats_a_cycle_ = outer;
  if (is_new)
    seen = cycles_ != cycles ? Seen::before_a_cycle
           : finds_ != finds ? Seen::with_tensors
                             : Seen::without_tensors;
}

std::string TensorNamer::section() {
  for (const std::size_t row : std::exchange(unnamed_, {})) add_row(numbered(row), row);
  return section_;
}

std::vector<TensorName> read_names(std::string_view section, std::size_t rows) {
  std::vector<TensorName> names;
  for (Parser in(section, "the table of names"); !in.done();) {
    names.push_back({std::string(in.counted()), in.varint()});
    in.require(names.back().row < rows);
  }
  for (std::size_t row = 0; section.empty() && row != rows; ++row)
    names.push_back({numbered(row), row});
  return names;
}

}  // namespace ironpickle::internal
