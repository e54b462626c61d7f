// Lets a recursion go as deep as memory allows.
//
// Saving a linked list of a million nodes recurses a million times, which overflows any thread's
// stack. So each level compares its frame's address with a limit. Past the limit, it maps a new
// stack segment, switches to it with Boost.Context, and carries on there:
//
//   void visit(Node& node) {
//     with_enough_stack([&] { for (Node& child : node.children) visit(child); });
//   }
//
// The call returns on the old stack, and an exception is carried over to it. All of this happens on
// one thread, so locks and thread-local variables are unaffected.
//
// A work queue would need no stack. But it loads an object after the pointer to it, which breaks a
// set that is ordered by its pointees, and any `load` function that reads through a pointer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

inline constexpr std::size_t stack_segment_size = std::size_t{1} << 20U;

/// A recursion must move to a new segment once its frames are below this address.
std::uintptr_t stack_limit();

/// False on a stack whose size is unknown.
bool stack_is_nearly_full();

/// Exceptions pass through. Only the pages that the work touches take memory.
void on_new_stack(abi::Callback<> work, std::size_t size = stack_segment_size);

/// The segment that this thread runs on. Empty while it is on none.
std::span<std::byte> current_segment();

/// `watcher` is called whenever a thread has moved to a segment or back, on that thread. It is for
/// an interpreter that checks the stack's bounds too.
void watch_stack_changes(void (*watcher)() noexcept);

/// Runs work that needs `size` bytes more stack than one level of a recursion does.
template <class Work>
void with_enough_stack(Work work, std::size_t size = 0) {
  if (reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > stack_limit() + size) {
    work();
  } else {
    on_new_stack(abi::Callback<>::to(work), size + stack_segment_size);
  }
}

/// `on_new_stack` for a cursor, which keeps its own copy of the limit.
template <class Cursor>
void move_to_new_stack(Cursor& cursor, abi::Callback<> work) {
  struct Restore {
    Cursor* cursor;
    std::uintptr_t limit;
    ~Restore() { cursor->stack_limit = limit; }
  } const restore{&cursor, cursor.stack_limit};
  auto moved = [&] {
    cursor.stack_limit = stack_limit();
    work();
  };
  on_new_stack(abi::Callback<>::to(moved));
}

}  // namespace ironpickle::internal
