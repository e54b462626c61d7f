#include "core/tensor/tensor_view.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/system/memory.hpp"
#include "core/system/parallel.hpp"

namespace ironpickle::internal {
namespace {

/// Below this, a storage would waste too much of its last page.
constexpr std::size_t smallest_mapped = std::size_t{64} << 10U;

std::shared_ptr<Storage> allocate_on_heap(std::size_t size) {
  constexpr std::align_val_t alignment{storage_alignment};
  const std::shared_ptr<void> owner(::operator new(size, alignment),
                                    [](void* data) { ::operator delete(data, alignment); });
  return std::make_shared<Storage>(Storage{static_cast<std::byte*>(owner.get()), size, owner});
}

bool is_row_major(const TensorView& view) {
  std::int64_t expected = 1;
  for (std::size_t axis = view.shape.size(); axis-- != 0; expected *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != expected) return false;
  }
  return true;
}

template <class Copy>
Storages filled_from(const Storages& originals, Storages copies, Copy copy) {
  constexpr std::size_t piece_size = std::size_t{64} << 10U;
  std::vector<std::pair<std::size_t, std::size_t>> pieces;  // A storage, and an offset in it.
  std::size_t total = 0;
  for (std::size_t i = 0; i != originals.size(); ++i) {
    total += originals[i]->size;
    for (std::size_t start = 0; start < originals[i]->size; start += piece_size)
      pieces.emplace_back(i, start);
  }
  in_parallel(pieces.size(), total, [&](std::size_t piece) {
    const auto [i, start] = pieces[piece];
    copy(copies[i]->data + start, originals[i]->data + start,
         std::min(piece_size, originals[i]->size - start));
  });
  return copies;
}

}  // namespace

std::vector<std::shared_ptr<Storage>> allocate_storages(std::span<const std::size_t> sizes) {
  std::size_t mapped = 0;
  for (const std::size_t size : sizes)
    mapped += size >= smallest_mapped ? round_up(size, page_size()) : 0;
  const auto arena =
      mapped >= 2 * huge_page_size ? std::make_shared<Mapping>(Mapping::huge(mapped)) : nullptr;

  std::vector<std::shared_ptr<Storage>> storages;
  storages.reserve(sizes.size());
  std::byte* next = arena ? arena->data() : nullptr;
  for (const std::size_t size : sizes) {
    if (!arena || size < smallest_mapped) {
      storages.push_back(allocate_on_heap(size));
      continue;
    }
    const std::size_t pages = round_up(size, page_size());
    const std::shared_ptr<void> owner(next,
                                      [arena, pages](void* data) { discard_pages(data, pages); });
    storages.push_back(std::make_shared<Storage>(Storage{next, size, owner}));
    next += pages;
  }
  return storages;
}

Storages copy_storages(const Storages& originals) {
  std::vector<std::size_t> sizes;
  for (const auto& original : originals) sizes.push_back(original->size);
  return filled_from(originals, allocate_storages(sizes), std::memcpy);
}

Storages snapshot_storages(const Storages& originals) {
  std::size_t total = 0;
  for (const auto& original : originals) total += round_up(original->size, storage_alignment);
  if (total < 2 * huge_page_size) return copy_storages(originals);
  const std::shared_ptr<Mapping> memory = borrow_spare_memory(total);
  Storages copies;
  std::byte* next = memory->data();
  for (const auto& original : originals) {
    copies.push_back(std::make_shared<Storage>(Storage{next, original->size, memory}));
    next += round_up(original->size, storage_alignment);
  }
  return filled_from(originals, std::move(copies), copy_past_the_cache);
}

std::optional<Tensor> make_view(std::shared_ptr<Storage> storage, std::int64_t byte_offset,
                                DType dtype, Tensor::Shape shape, Tensor::Shape strides) {
  const std::span<const DType> known = all_dtypes();
  if (std::find(known.begin(), known.end(), dtype) == known.end()) return std::nullopt;
  if (shape.size() != strides.size() || shape.size() > max_dimensions) return std::nullopt;

  const auto item = static_cast<std::int64_t>(size_of(dtype));
  const bool empty = std::count(shape.begin(), shape.end(), 0) != 0;
  std::int64_t dense_bytes = item;
  std::int64_t low = byte_offset;
  std::int64_t high = byte_offset;
  bool invalid = byte_offset < 0;
  for (std::size_t axis = 0; axis != shape.size(); ++axis) {
    if (shape[axis] < 0) return std::nullopt;
    std::int64_t reach = 0;
    invalid |=
        __builtin_mul_overflow(dense_bytes, std::max<std::int64_t>(shape[axis], 1), &dense_bytes);
    invalid |= __builtin_mul_overflow(strides[axis], item, &reach);
    invalid |= __builtin_mul_overflow(reach, empty ? 0 : shape[axis] - 1, &reach);
    std::int64_t& side = reach < 0 ? low : high;
    invalid |= __builtin_add_overflow(side, reach, &side);
  }
  invalid |= __builtin_add_overflow(high, empty ? 0 : item, &high);
  if (invalid || low < 0 || static_cast<std::size_t>(high) > storage->size) return std::nullopt;

  std::byte* base = storage->data;
  if (reinterpret_cast<std::uintptr_t>(base + byte_offset) % alignment_of(dtype) != 0)
    return std::nullopt;
  auto view = std::make_shared<TensorView>(TensorView{std::move(storage), base + byte_offset, dtype,
                                                      std::move(shape), std::move(strides)});
  view->size = empty ? 0 : static_cast<std::size_t>(dense_bytes / item);
  view->contiguous = empty || is_row_major(*view);
  view->extent = {base + low, base + high};
  return Tensor(std::move(view));
}

}  // namespace ironpickle::internal
