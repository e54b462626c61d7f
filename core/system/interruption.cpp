#include "core/system/interruption.hpp"

#include <utility>

namespace ironpickle::internal {
namespace {

thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible() : outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void allow_interruption() {
  if (innermost != nullptr) innermost->check();
}

}  // namespace ironpickle::internal
