#include "bindings/native/objects/running_calls.hpp"

#include <pthread.h>

#include <chrono>
#include <thread>
#include <unordered_map>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "core/crash/report.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

constexpr std::chrono::seconds longest_wait{10};

struct AllThreads {
  int calls = 0;
  int changes = 0;
  /// The changes that are waiting, and the calls that their threads are inside.
  int waiting = 0;
  int calls_of_waiting = 0;
  /// Counts the stretches of time in which some change is waiting.
  std::uint64_t round = 0;
} all_threads;

thread_local struct ThisThread {
  int calls = 0;
  int paused_calls = 0;
  int changes = 0;
  /// The last round in which one of its calls ended.
  std::uint64_t round = 0;
  /// As given to `RunningCall::run`, while that work runs.
  const void* layer = nullptr;
  /// C++ has called Python on a thread of its own, perhaps for a call on another.
  bool is_helper = false;
  /// Where `RunningCall::run` looks for an error once its work is done. Null in Python code.
  std::exception_ptr* postponed_error = nullptr;
  CallFromCpp* call_from_cpp = nullptr;
} this_thread;

/// A child process has only the thread that forked.
[[maybe_unused]] const int forget_other_threads = pthread_atfork(nullptr, nullptr, [] {
  all_threads = {
      .calls = this_thread.calls, .changes = this_thread.changes, .round = all_threads.round};
});

void let_others_run() {
  without_gil([] { std::this_thread::sleep_for(std::chrono::microseconds(100)); });
}

void wait_a_moment() {
  let_others_run();
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void count_calls(int more) {
  all_threads.calls += more;
  this_thread.calls += more;
}

bool another_is_changing() { return all_threads.changes != this_thread.changes; }

/// Threads that call in a loop would keep a change waiting for ever. So each may make one more
/// call, which may be what a running one is waiting for, and then lets the change go first.
bool must_give_way() {
  return all_threads.waiting != 0 && this_thread.round == all_threads.round &&
         this_thread.calls == 0 && this_thread.changes == 0 && !this_thread.is_helper;
}

bool points_weakly_at(const abi::TypeRecord& holder, const abi::TypeRecord& target) {
  if (holder.kind == abi::Kind::weak) return is_a(target, holder.parts[0]());
  return std::any_of(holder.parts.begin(), holder.parts.end(),
                     [&](abi::RecordOf part) { return points_weakly_at(part(), target); });
}

bool may_be_in_use(const Half& half) {
  if (half.parent) return may_be_in_use(*half_of(half.parent));
  return half.object.owner && (half.object.owner.use_count() > half.own_count ||
                               may_have_weak_owners(*half.object.type));
}

/// Counts a change as waiting.
struct Waiting {
  Waiting() {
    if (all_threads.waiting++ == 0) ++all_threads.round;
    all_threads.calls_of_waiting += calls;
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() {
    --all_threads.waiting;
    all_threads.calls_of_waiting -= calls;
  }

  int calls = this_thread.calls;
};

/// Python code that converts a value runs in the middle of a change, and may wait for this thread.
void wait_for_changes() {
  auto deadline = std::chrono::steady_clock::now() + longest_wait;
  for (; another_is_changing() || must_give_way(); wait_a_moment()) {
    const auto now = std::chrono::steady_clock::now();
    if (!another_is_changing()) deadline = now + longest_wait;
    if (now < deadline) continue;
    throw Error("cannot call C++: another thread has been changing a field for " +
                std::to_string(longest_wait.count()) +
                " seconds. If it waits for this one, compute its new value before the change.");
  }
}

void wait_for_calls(std::span<Half* const> halves) {
  const Waiting waiting;
  const auto deadline = std::chrono::steady_clock::now() + longest_wait;
  for (;; wait_a_moment()) {
    if (another_is_changing()) continue;
    const int excused = this_thread.calls != 0 ? all_threads.calls_of_waiting : 0;
    if (this_thread.is_helper || all_threads.calls == excused) return;
    const auto used = std::ranges::find_if(halves, [](Half* half) { return may_be_in_use(*half); });
    if (used == halves.end()) return;
    if (std::chrono::steady_clock::now() < deadline) continue;
    throw Error(
        "cannot change this " + type_name((*used)->self) +
        ": another thread is running C++ code that may be using it, and has not returned in " +
        std::to_string(longest_wait.count()) + " seconds. Wait for that thread first.");
  }
}

}  // namespace

bool may_have_weak_owners(const TypeEntry& type) {
  static auto& known = *new std::unordered_map<const TypeEntry*, std::pair<std::uint64_t, bool>>;
  auto& [as_of, answer] = known[&type];
  if (const std::uint64_t now = registrations(); as_of != now) {
    answer = std::ranges::any_of(listed_types(), [&](const TypeEntry* holder) {
      return std::ranges::any_of(holder->fields, [&](const Field& field) {
        return points_weakly_at(field.type(), *type.record);
      });
    });
    as_of = now;
  }
  return answer;
}

void finish_reads() {
  if (PyDict_GET_SIZE(upcalls().unread.ptr()) != 0) upcalls().finish_reads();
  recall_loans();
}

RunningCall::RunningCall() {
  if (another_is_changing() || must_give_way()) wait_for_changes();
  prepare_loans();
  count_calls(1);
}

RunningCall::~RunningCall() {
  count_calls(-1);
  if (all_threads.waiting != 0) this_thread.round = all_threads.round;
}

void RunningCall::run(const std::function<void()>& work, const void* layer) const {
  finish_reads();
  watch_for_crashes_if_known();
  ThisThread& thread = this_thread;
  std::exception_ptr postponed;
  const auto restore = [layer = std::exchange(thread.layer, layer),
                        error =
                            std::exchange(thread.postponed_error, &postponed)](ThisThread* own) {
    own->layer = layer;
    own->postponed_error = error;
  };
  const std::unique_ptr<ThisThread, decltype(restore)> at_the_end(&thread, restore);
  const LoanFrame frame;
  try {
    without_gil(std::cref(work));
  } catch (const std::exception&) {
    if (!postponed) throw;  // Otherwise that is likely to be the cause of this.
  }
  if (postponed) std::rethrow_exception(postponed);
}

void raise_later(const std::exception_ptr& error) {
  if (std::exception_ptr* first = this_thread.postponed_error) {
    if (!*first) *first = error;
    return;
  }
  in_slot(0, [&]() -> int { std::rethrow_exception(error); });
  PyErr_WriteUnraisable(py::str("an override of a noexcept C++ function").ptr());
}

void raise_postponed() {
  if (const std::exception_ptr* error = this_thread.postponed_error; error != nullptr && *error)
    std::rethrow_exception(*error);
}

void CallFromCpp::note_translation() {
  CallFromCpp* call = this_thread.call_from_cpp;
  if (call == nullptr) return;
  py::error_already_set raised;
  call->original_ = std::current_exception();
  call->translated_ = raised.value();
  raised.restore();
}

void CallFromCpp::throw_original(const py::error_already_set& error) const {
  if (error.value().is(translated_)) std::rethrow_exception(original_);
}

CallFromCpp::CallFromCpp(const void* object)
    : outer_(std::exchange(this_thread.call_from_cpp, this)),
      outer_error_(std::exchange(this_thread.postponed_error, nullptr)),
      outer_layer_(std::exchange(this_thread.layer, nullptr)),
      was_helper_(this_thread.is_helper),
      pauses_(outer_layer_ == object),
      frame_(object) {
  this_thread.is_helper |= this_thread.calls + this_thread.paused_calls == 0;
  if (!pauses_) return;
  count_calls(-1);
  ++this_thread.paused_calls;
}

CallFromCpp::~CallFromCpp() {
  this_thread.call_from_cpp = outer_;
  this_thread.postponed_error = outer_error_;
  this_thread.layer = outer_layer_;
  this_thread.is_helper = was_helper_;
  if (!pauses_) return;
  while (another_is_changing()) let_others_run();
  count_calls(1);
  --this_thread.paused_calls;
}

ExclusiveChange::ExclusiveChange(std::span<Half* const> halves) {
  const bool is_alone = all_threads.calls == this_thread.calls && !another_is_changing();
  if (this_thread.changes == 0 && !is_alone) wait_for_calls(halves);
  recalled_.emplace(halves);
  ++all_threads.changes;
  ++this_thread.changes;
}

ExclusiveChange::~ExclusiveChange() {
  --all_threads.changes;
  --this_thread.changes;
}

}  // namespace ironpickle::python
