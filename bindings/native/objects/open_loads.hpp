// Loads whose after-load hooks have not run yet.
//
// A load builds the native objects first, and the pickle then gives them their Python halves. An
// after-load hook may call a Python override, so the hooks wait until the pickle has ended. But the
// pickle can run a `__setstate__` that calls a C++ method, and that method may need what the hooks
// compute. So every call into C++ first finishes the loads that are open on its thread.
#pragma once

#include <functional>

namespace ironpickle::python {

class OpenLoad {
 public:
  explicit OpenLoad(std::function<void()> run_hooks);
  OpenLoad(const OpenLoad&) = delete;
  OpenLoad& operator=(const OpenLoad&) = delete;
  /// Gives up, if it has not finished.
  ~OpenLoad();

  /// Runs the hooks, unless they have run.
  void finish();
  /// For this thread, the innermost first.
  static void finish_all();

 private:
  std::function<void()> run_hooks_;
};

}  // namespace ironpickle::python
