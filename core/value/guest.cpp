#include "core/value/guest.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_set>

#include "ironpickle/core/layer.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/type_entry.hpp"

namespace ironpickle::internal {
namespace {

std::atomic<Guest*> the_guest = nullptr;

struct Marks {
  std::mutex mutex;
  std::unordered_multiset<const void*> objects;
};

/// Never destroyed: Python frees objects after static destructors have run.
Marks& marks() {
  static Marks* const instance = [] {
    const auto unlock = [] { marks().mutex.unlock(); };
    pthread_atfork([] { marks().mutex.lock(); }, unlock, unlock);
    return new Marks;
  }();
  return *instance;
}

bool is_marked(const void* object) {
  if (guest_marks == 0) return false;
  const std::lock_guard lock(marks().mutex);
  return marks().objects.contains(object);
}

struct GuestCallable final : abi::Callable {
  const abi::TypeRecord* function_type() const override { return nullptr; }
  void call(const abi::TypeRecord& function, void* const* arguments,
            void* result_memory) const override {
    required_guest().call(this, callable_attribute, function, arguments, result_memory);
  }
};

}  // namespace

void set_guest(Guest& guest) {
  the_guest = &guest;
  set_guest_types(guest);
}

Guest* guest() { return the_guest; }

Guest& required_guest() {
  if (Guest* found = guest()) return *found;
  throw Error(
      "this object is implemented in Python, and this process has not imported ironpickle.");
}

std::atomic<std::size_t> guest_marks = 0;

void mark_guest_state(const void* object) {
  const std::lock_guard lock(marks().mutex);
  marks().objects.insert(object);
  ++guest_marks;
}

void unmark_guest_state(const void* object) {
  const std::lock_guard lock(marks().mutex);
  marks().objects.extract(object);
  --guest_marks;
}

std::string guest_refusal(const void* object, const TypeEntry& type) {
  const std::string state = is_marked(object) ? required_guest().state_of(object, type) : "";
  return state.empty() ? state
                       : state + ", which C++ would lose. Save it with Python's ironpickle.dumps.";
}

}  // namespace ironpickle::internal

IRONPICKLE_TYPE(ironpickle::internal::GuestCallable, "ironpickle._Callable");

namespace ironpickle {

const internal::TypeEntry& internal::guest_callable_type() {
  return entry_of(detail::record_of<GuestCallable>());
}

}  // namespace ironpickle
