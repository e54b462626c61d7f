#include "core/system/stack.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <boost/context/fiber.hpp>
#include <exception>
#include <utility>

#include "core/system/memory.hpp"

// AddressSanitizer must be told when the stack changes. These are null in any other process.
extern "C" {
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom,
                                                   std::size_t* size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
// NOLINTEND(*-reserved-identifier, *-identifier-naming)
}

namespace ironpickle::internal {
namespace {

/// The stack that one level may use after its check: for a user's constructor or `serialize`, or to
/// throw an exception.
constexpr std::size_t headroom = std::size_t{96} << 10U;

struct Bounds {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
};

Bounds bounds_of_thread() {
  prepare_to_throw();  // A thread's first save or load comes here.
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {1, 1};
  void* low = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  // An unlimited stack is reported to reach the next mapping, but the kernel may stop it earlier.
  const std::uintptr_t high = reinterpret_cast<std::uintptr_t>(low) + size;
  return {high - std::min(size, std::size_t{8} << 20U), high};
}

thread_local Bounds current;
thread_local std::span<std::byte> segment_in_use;
/// The last segment is kept for reuse. Otherwise a node at the very end of a stack would map one
/// for each of its children.
thread_local Mapping spare;

std::atomic<void (*)() noexcept> stack_watcher = nullptr;

void announce_segment(std::span<std::byte> segment) {
  segment_in_use = segment;
  if (const auto watcher = stack_watcher.load()) watcher();
}

/// Lends Boost.Context a segment that we own.
struct LentStack {
  const Mapping* segment;

  boost::context::stack_context allocate() const {
    boost::context::stack_context stack;
    stack.size = segment->size();
    stack.sp = segment->data() + segment->size();
    return stack;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const noexcept {}
};

}  // namespace

std::uintptr_t stack_limit() {
  if (current.high == 0) current = bounds_of_thread();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  // On a stack that is neither the thread's nor ours, such as a coroutine's, the size is unknown.
  // The limit is then above this frame, so that the first level moves to a segment.
  return here > current.low && here < current.high ? current.low + headroom : here + headroom;
}

bool stack_is_nearly_full() {
  if (current.high == 0) current = bounds_of_thread();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return here > current.low &&
         here - current.low < std::min(headroom, (current.high - current.low) / 4);
}

std::span<std::byte> current_segment() { return segment_in_use; }

void watch_stack_changes(void (*watcher)() noexcept) { stack_watcher = watcher; }

void on_new_stack(abi::Callback<> work, std::size_t size) {
  Mapping segment = spare.size() == size ? std::move(spare) : Mapping::stack(size);
  const auto low = reinterpret_cast<std::uintptr_t>(segment.data());
  const Bounds outer = std::exchange(current, {low, low + segment.size()});
  const std::span<std::byte> outer_segment = segment_in_use;
  const bool sanitized = __sanitizer_start_switch_fiber != nullptr;

  std::exception_ptr error;
  boost::context::fiber fiber(
      std::allocator_arg, LentStack{&segment}, [&](boost::context::fiber&& caller) {
        const void* outer_bottom = nullptr;
        std::size_t outer_size = 0;
        if (sanitized) __sanitizer_finish_switch_fiber(nullptr, &outer_bottom, &outer_size);
        announce_segment({segment.data(), segment.size()});
        try {
          work();
        } catch (...) {
          error = std::current_exception();
        }
        if (sanitized) __sanitizer_start_switch_fiber(nullptr, outer_bottom, outer_size);
        return std::move(caller);
      });
  void* fake_stack = nullptr;
  if (sanitized) __sanitizer_start_switch_fiber(&fake_stack, segment.data(), segment.size());
  std::move(fiber).resume();
  if (sanitized) {
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
    __asan_unpoison_memory_region(segment.data(), segment.size());
  }

  current = outer;
  announce_segment(outer_segment);
  if (size == stack_segment_size) spare = std::move(segment);
  if (error) std::rethrow_exception(error);
}

}  // namespace ironpickle::internal
