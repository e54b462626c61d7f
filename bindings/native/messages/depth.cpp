// Lets the C pickler go as deep as memory allows, and never past the end of its stack.
//
// It recurses once or more for each level of a value, and Python stops it with a RecursionError.
// `dump_shallow` is the usual pass. It lowers Python's limit to what the thread's stack can hold.
// It also gives up after about as many levels as the recursion limit, which only 3.11 does by
// itself: a reducer that makes large objects without end would otherwise fill the memory.
//
// After a RecursionError, `dump_deep` runs the pickler on a large stack of its own. The pickler
// calls its `persistent_id` before each object, and there we give it the whole recursion limit
// again. So a value may have any depth, while a reducer that calls itself still hits the limit.
#include "bindings/native/messages/depth.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/messages/bind.hpp"
#include "core/system/memory.hpp"
#include "core/system/stack.hpp"

namespace ironpickle::python {
namespace {

/// More than one counted call takes of the stack, be it the pickler's or a slot's.
constexpr std::size_t bytes_per_call = 1024;

std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

/// Changes how many more nested calls Python allows this thread, until it is destroyed.
class CallBudget {
 public:
  CallBudget() = default;
  CallBudget(const CallBudget&) = delete;
  CallBudget& operator=(const CallBudget&) = delete;
  ~CallBudget() { *left_ = static_cast<int>(*left_ - added_); }

  std::size_t left() const { return static_cast<std::size_t>(std::max(*left_, 0)); }
  void set(std::size_t calls) {
    added_ += static_cast<std::int64_t>(calls) - *left_;
    *left_ = static_cast<int>(calls);
  }

 private:
  int* left_ = &calls_left();
  std::int64_t added_ = 0;
};

struct ShallowPass {
  const PyObject* session = nullptr;
  /// The lowest address of the stack that it may use.
  std::uintptr_t floor = 0;
};

thread_local ShallowPass shallow_pass;

PyObject* dump_shallow(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  static PyObject* const dump_name = PyUnicode_InternFromString("dump");
  if (count != 2) return PyErr_Format(PyExc_TypeError, "dump_shallow takes one object.");
  const std::uintptr_t here = stack_position();
  CallBudget budget;
  budget.set(std::min(budget.left(), (here - std::min(here, stack_limit())) / bytes_per_call));
  const std::size_t room = static_cast<std::size_t>(Py_GetRecursionLimit()) * bytes_per_call / 2;
  const ShallowPass outer =
      std::exchange(shallow_pass, {arguments[0], here - std::min(here, room)});
  PyObject* result = PyObject_VectorcallMethod(dump_name, arguments, 2, nullptr);
  shallow_pass = outer;
  return result;
}

std::size_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) << 10U;  // NOLINT(*-union-access)
}

/// A reducer may make new objects for ever. A value that exists has fewer levels than Python has
/// blocks of memory, and its pickle is no more than a few times the size of the process.
class DeepPass {
 public:
  DeepPass(py::object persistent_id, std::size_t blocks)
      : persistent_id_(std::move(persistent_id)),
        room_(std::min(std::max(blocks * bytes_per_call, least_room),
                       static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size() / 2)) {}

  void run(py::handle session, py::handle value) {
    session.attr("persistent_id") = py::cpp_function([this](py::handle it) { return enter(it); });
    const std::unique_ptr<PyObject, void (*)(PyObject*)> unhook(
        session.ptr(), [](PyObject* pickler) {
          const py::error_scope pending;
          py::handle(pickler).attr("persistent_id") = py::cpp_function([](py::handle) {});
        });
    auto work = [&] {
      top_ = checked_at_ = stack_position();
      session.attr("dump")(value);
    };
    on_new_stack(abi::Callback<>::to(work), room_ + (calls_ * bytes_per_call) + stack_segment_size);
  }

 private:
  py::object enter(py::handle object) {
    constexpr std::size_t between_checks = std::size_t{16} << 10U;
    if (const std::uintptr_t here = stack_position(); here + between_checks < checked_at_) {
      checked_at_ = here;
      if (top_ - here > room_ || peak_memory() > most_memory_ + (top_ - here)) {
        PyErr_SetString(PyExc_RecursionError, "the value has no end");
        throw py::error_already_set();
      }
    }
    budget_.set(calls_);
    return persistent_id_.is_none() ? py::none() : persistent_id_(object);
  }

  static constexpr std::size_t least_room = std::size_t{128} << 20U;

  py::object persistent_id_;
  std::size_t room_;
  std::size_t most_memory_ = (5 * peak_memory()) + least_room;
  std::size_t calls_ = static_cast<std::size_t>(
      std::clamp(std::max(Py_GetRecursionLimit(), calls_left()), 100, 1 << 20));
  CallBudget budget_;
  std::uintptr_t top_ = 0;
  std::uintptr_t checked_at_ = 0;
};

}  // namespace

void check_depth(py::handle session) {
  const ShallowPass pass = shallow_pass;
  if (pass.session != session.ptr() || stack_position() >= pass.floor) return;
  PyErr_SetString(PyExc_RecursionError, "the value is too deep for this stack");
  throw py::error_already_set();
}

void bind_depth(py::module_& module) {
  add_method(module, "dump_shallow", dump_shallow);
  module.def("dump_deep", [](py::handle session, py::handle value, py::object persistent_id) {
    const auto blocks = py::module_::import("sys").attr("getallocatedblocks")().cast<std::size_t>();
    DeepPass(std::move(persistent_id), blocks).run(session, value);
  });
}

}  // namespace ironpickle::python
