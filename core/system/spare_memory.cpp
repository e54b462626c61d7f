#include "core/system/spare_memory.hpp"

#include <sys/mman.h>

#include <atomic>

namespace ironpickle::internal {
namespace {

/// It has no lock, which a fork could leave held.
std::unique_ptr<Mapping> exchange_spare(std::unique_ptr<Mapping> mapping) {
  static std::atomic<Mapping*> spare = nullptr;
  return std::unique_ptr<Mapping>(spare.exchange(mapping.release()));
}

void give_back(Mapping* borrowed) {
  std::unique_ptr<Mapping> mapping(borrowed);
  if (madvise(mapping->data(), mapping->size(), MADV_FREE) == 0) exchange_spare(std::move(mapping));
}

}  // namespace

std::shared_ptr<Mapping> borrow_spare_memory(std::size_t size) {
  std::unique_ptr<Mapping> mapping = exchange_spare(nullptr);
  if (!mapping || mapping->size() < size) {
    mapping.reset();
    mapping = std::make_unique<Mapping>(Mapping::huge(round_up(size, huge_page_size)));
    // Or each data loader that is forked would keep these pages, and the next write would copy
    // them.
    madvise(mapping->data(), mapping->size(), MADV_WIPEONFORK);
  }
  return {mapping.release(), give_back};
}

}  // namespace ironpickle::internal
