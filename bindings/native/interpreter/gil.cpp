#include "bindings/native/interpreter/gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "bindings/native/interpreter/versions.hpp"
#include "core/system/stack.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::python {
namespace {

std::atomic<bool> shutting_down = false;
thread_local bool runs_shutdown = false;
/// The calls into Python that are under way: on all threads, and on this one.
std::atomic<int> calls = 0;
thread_local int own_calls = 0;

/// A child process has only the thread that forked.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { calls = own_calls; });

bool enter() {
  ++calls;
  if (!shutting_down || own_calls != 0 || (runs_shutdown && Py_IsInitialized() != 0)) {
    ++own_calls;
    return true;
  }
  --calls;
  return false;
}

void leave() {
  --own_calls;
  --calls;
}

PyGILState_STATE take_gil() {
  const PyGILState_STATE state = PyGILState_Ensure();
  // Python may not have known this thread when it moved to the segment.
  if (!current_segment().empty()) report_stack();
  return state;
}

void begin_shutdown() {
  using namespace std::chrono_literals;
  runs_shutdown = true;
  shutting_down = true;
  without_gil([] {
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    while (calls > own_calls && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(1ms);
  });
}

/// A list with no lock, so that adding to it never waits, even in a forked child.
struct Postponed {
  PyObject* object;
  Postponed* next;
};
std::atomic<Postponed*> postponed = nullptr;
std::atomic<bool> drop_is_scheduled = false;
thread_local int postponers = 0;

void postpone(PyObject* object) {
  auto* added = new (std::nothrow) Postponed{object, postponed};
  while (added != nullptr && !postponed.compare_exchange_weak(added->next, added)) {
  }
  const auto drop = [](void* /*unused*/) {
    drop_is_scheduled = false;
    drop_postponed();
    return 0;
  };
  if (!drop_is_scheduled.exchange(true) && Py_AddPendingCall(drop, nullptr) != 0)
    drop_is_scheduled = false;
}

}  // namespace

DropsLater::DropsLater() { ++postponers; }
DropsLater::~DropsLater() { --postponers; }

void drop_postponed() {
  for (Postponed* next = postponed.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Postponed> one(std::exchange(next, next->next));
    Py_DECREF(one->object);
  }
}

WithGil::WithGil() {
  if (!enter())
    throw Error(
        "cannot call Python, which has shut down. Stop the threads that use the model before the "
        "program ends.");
  state_ = take_gil();
}

WithGil::~WithGil() {
  PyGILState_Release(state_);
  leave();
}

void resume(PyThreadState* thread) {
  if (runs_shutdown) return PyEval_RestoreThread(thread);
  while (!enter()) pause();
  PyEval_RestoreThread(thread);
  leave();
}

std::shared_ptr<void> keep_alive(py::object object) {
  return {object.release().ptr(), [](void* kept) {
            if (!enter()) return;  // The process is ending, and frees it anyway.
            if (postponers != 0) {
              postpone(static_cast<PyObject*>(kept));
            } else {
              const PyGILState_STATE state = take_gil();
              Py_DECREF(static_cast<PyObject*>(kept));
              PyGILState_Release(state);
            }
            leave();
          }};
}

void follow_stack_changes() {
  watch_stack_changes([]() noexcept {
    if (!enter()) return;  // Python may have freed the thread's state.
    report_stack();
    leave();
  });
}

void watch_for_shutdown() {
  // `atexit` drops its arguments after the last handler, which may still have needed other threads.
  static bool exiting = false;
  const py::capsule last([] {
    if (exiting) begin_shutdown();
  });
  py::module_::import("atexit").attr("register")(
      py::cpp_function([](py::handle /*last*/) { exiting = true; }), last);
}

}  // namespace ironpickle::python
