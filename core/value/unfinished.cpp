// The objects that a load has made without a constructor of the user's, and has not yet filled.
#include <atomic>
#include <mutex>
#include <unordered_set>

#include "ironpickle/found/blank.hpp"

namespace ironpickle::abi {
namespace {

struct UnfinishedObjects {
  std::mutex mutex;
  /// An object can have the address of its base, or of its first member.
  std::unordered_multiset<const void*> addresses;
  std::atomic<std::size_t> count = 0;
};

UnfinishedObjects& unfinished_objects() {
  static auto* all = new UnfinishedObjects;  // A global's destructor may ask.
  return *all;
}

}  // namespace

void note_unfinished(const void* object) {
  UnfinishedObjects& all = unfinished_objects();
  const std::lock_guard lock(all.mutex);
  all.addresses.insert(object);
  ++all.count;
}

bool forget_unfinished(const void* object) noexcept {
  UnfinishedObjects& all = unfinished_objects();
  if (all.count == 0) return false;
  const std::lock_guard lock(all.mutex);
  const bool was_there = !all.addresses.extract(object).empty();
  all.count -= was_there ? 1 : 0;
  return was_there;
}

}  // namespace ironpickle::abi
