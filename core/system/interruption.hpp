// Lets a caller stop long work from outside, as Python does on Ctrl-C.
//
// The caller keeps an `Interruptible` on its stack. Loops that may run for long call
// `allow_interruption` about once for each MiB, and that calls `check`, which throws to stop them.
#pragma once

namespace ironpickle::internal {

/// Covers the work of this thread, for as long as it exists.
class Interruptible {
 public:
  Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  virtual ~Interruptible();

  virtual void check() = 0;

 private:
  Interruptible* outer_;
};

void allow_interruption();

}  // namespace ironpickle::internal
