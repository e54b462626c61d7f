// Crossing between Python and threads that do not hold its lock, also while Python shuts down.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>
#include <memory>

#include "reflect/type_entry.hpp"

namespace ironpickle::python {

namespace py = pybind11;
using namespace internal;  // NOLINT(google-build-using-namespace): the bindings are part of the
                           // library.

/// Holds the GIL on any thread. Throws Error once Python has begun to shut down.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  PyGILState_STATE state_;
};

/// Takes the GIL back. After shutdown has begun, any thread but the one that runs it stops here,
/// since Python would end that thread by unwinding through C++ frames that cannot allow it.
void resume(PyThreadState* thread);

/// Runs native work with the GIL released.
template <class Work>
void without_gil(Work work, bool worthwhile = true) {
  if (!worthwhile) return work();
  std::exception_ptr error;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  resume(thread);
  if (error) std::rethrow_exception(error);
}

/// Copying fewer bytes than this takes less time than getting the GIL back may.
inline constexpr std::size_t worth_releasing_gil = std::size_t{1} << 20U;

/// An owner of a Python object that any thread may drop.
std::shared_ptr<void> keep_alive(py::object object);

/// While one exists, this thread neither waits for the GIL nor runs Python code to drop such an
/// owner. The main thread drops the object soon after, unless `drop_postponed` does so first.
class DropsLater {
 public:
  DropsLater();
  DropsLater(const DropsLater&) = delete;
  DropsLater& operator=(const DropsLater&) = delete;
  ~DropsLater();
};

/// Needs the GIL.
void drop_postponed();

/// Lets Python code run on the library's stack segments.
void follow_stack_changes();

/// Once every `atexit` handler has run, lets calls from other threads end, and refuses new ones.
void watch_for_shutdown();

}  // namespace ironpickle::python
