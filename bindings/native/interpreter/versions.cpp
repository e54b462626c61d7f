#include "bindings/native/interpreter/versions.hpp"

#include <dlfcn.h>

#include "bindings/native/interpreter/errors.hpp"
#include "core/system/stack.hpp"

namespace ironpickle::python {
namespace {

#if PY_VERSION_HEX < 0x030C0000
constexpr auto request_code_slot = _PyEval_RequestCodeExtraIndex;
constexpr auto get_code_slot = _PyCode_GetExtra;
constexpr auto set_code_slot = _PyCode_SetExtra;
#else
constexpr auto request_code_slot = PyUnstable_Eval_RequestCodeExtraIndex;
constexpr auto get_code_slot = PyUnstable_Code_GetExtra;
constexpr auto set_code_slot = PyUnstable_Code_SetExtra;
#endif

Py_ssize_t notes_slot() {
  static const Py_ssize_t slot =
      request_code_slot([](void* notes) { Py_XDECREF(static_cast<PyObject*>(notes)); });
  return slot;
}

#if PY_VERSION_HEX >= 0x030E0000
/// 3.14.0 aborts on a stack that is not the thread's own, and has no call that tells it of another.
/// So its private fields are written. They move in later releases, which all have the call.
void set_stack_of_3_14_0(PyThreadState* thread, std::span<std::byte> segment) {
  struct Limits {
    std::byte* top;
    std::byte* soft;
    std::byte* hard;
  };
  constexpr std::size_t offset = 832;
  static_assert(sizeof(void*) == 8, "the offset is that of 64-bit builds");
  auto& limits = *reinterpret_cast<Limits*>(reinterpret_cast<std::byte*>(thread) + offset);
  thread_local Limits own{};
  if (own.top == nullptr) own = limits;
  const std::ptrdiff_t margin = own.soft - own.hard;
  limits = segment.empty() ? own
                           : Limits{segment.data() + segment.size(), segment.data() + (2 * margin),
                                    segment.data() + margin};
}

/// Found by name, so that the module loads in 3.14.0 too.
const auto set_stack = reinterpret_cast<int (*)(PyThreadState*, void*, std::size_t)>(
    dlsym(RTLD_DEFAULT, "PyUnstable_ThreadState_SetStackProtection"));
const auto reset_stack = reinterpret_cast<void (*)(PyThreadState*)>(
    dlsym(RTLD_DEFAULT, "PyUnstable_ThreadState_ResetStackProtection"));
#endif

}  // namespace

PythonAbi own_abi() {
#ifdef Py_GIL_DISABLED
  return {PY_MINOR_VERSION, true};
#else
  return {PY_MINOR_VERSION, false};
#endif
}

void require_gil() {
#ifdef Py_GIL_DISABLED
  // The module does not declare that it is safe without one, so Python has turned it on if it may.
  if (py::module_::import("sys").attr("_is_gil_enabled")().cast<bool>()) return;
  throw py::import_error(
      "ironpickle needs the GIL, and PYTHON_GIL=0 or -X gil=0 keeps it off. Start Python without "
      "that setting, or with PYTHON_GIL=1.");
#endif
}

int& calls_left() {
#if PY_VERSION_HEX < 0x030C0000
  return PyThreadState_Get()->recursion_remaining;
#elif PY_VERSION_HEX < 0x030E0000
  return PyThreadState_Get()->c_recursion_remaining;
#else
  thread_local int unused = 0;
  return unused;
#endif
}

void report_stack() noexcept {
#if PY_VERSION_HEX >= 0x030E0000
  PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return;
  const std::span<std::byte> segment = current_segment();
  if (set_stack != nullptr && reset_stack != nullptr) {
    if (segment.empty()) return reset_stack(thread);
    set_stack(thread, segment.data(), segment.size());  // It refuses only a tiny stack.
  } else if (Py_Version >> 8U == 0x030E00) {
    set_stack_of_3_14_0(thread, segment);
  }
#endif
}

const unsigned& version_of(PyTypeObject* cls) { return cls->tp_version_tag; }

int generation_covered([[maybe_unused]] int announced) {
#ifdef Py_GIL_DISABLED
  return oldest_generation;
#else
  return announced;
#endif
}

bool collects_in_increments() {
#if PY_VERSION_HEX >= 0x030E0000 && !defined(Py_GIL_DISABLED)
  // The first releases of 3.14 do, and have no third threshold.
  static const bool does =
      !py::bool_(py::module_::import("gc").attr("get_threshold")()[py::int_(2)]);
  return does;
#else
  return false;
#endif
}

py::object referent(py::handle weak) {
#if PY_VERSION_HEX < 0x030D0000
  return checked(Py_XNewRef(PyWeakref_GetObject(weak.ptr())));
#else
  PyObject* target = nullptr;
  return PyWeakref_GetRef(weak.ptr(), &target) == 0 ? py::none() : checked(target);
#endif
}

bool is_lazy_import([[maybe_unused]] py::handle object) {
#if PY_VERSION_HEX >= 0x030F0000
  static const py::handle type = py::module_::import("types").attr("LazyImportType").ptr();
  return py::type::handle_of(object).is(type);
#else
  return false;
#endif
}

py::handle attributes_of(py::handle object) {
  // The public call would make a dictionary for each object that has none.
  PyObject* const* dict = _PyObject_GetDictPtr(object.ptr());
  return dict != nullptr && *dict != nullptr && PyDict_Size(*dict) != 0 ? *dict : nullptr;
}

py::handle notes_in(py::handle code) {
  void* notes = nullptr;
  if (get_code_slot(code.ptr(), notes_slot(), &notes) != 0) throw py::error_already_set();
  return static_cast<PyObject*>(notes);
}

void set_notes(py::handle code, py::object notes) {
  if (set_code_slot(code.ptr(), notes_slot(), notes.ptr()) != 0) throw py::error_already_set();
  notes.release();
}

Declarations declarations_of(PyFunctionObject& function) {
  Declarations found;
  // This turns a tuple of names and values into a dictionary.
  if (function.func_annotations != nullptr)
    found.annotations = PyFunction_GetAnnotations(reinterpret_cast<PyObject*>(&function));
#if PY_VERSION_HEX >= 0x030C0000
  if (function.func_typeparams != nullptr && PyTuple_GET_SIZE(function.func_typeparams) != 0)
    found.type_parameters = function.func_typeparams;
#endif
#if PY_VERSION_HEX >= 0x030E0000
  if (function.func_annotate != Py_None) found.annotate = function.func_annotate;
#endif
  return found;
}

}  // namespace ironpickle::python
