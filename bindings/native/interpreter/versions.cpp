#include "bindings/native/interpreter/versions.hpp"

#include "bindings/native/interpreter/errors.hpp"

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

}  // namespace

py::object referent(py::handle weak) {
#if PY_VERSION_HEX < 0x030D0000
  return checked(Py_XNewRef(PyWeakref_GetObject(weak.ptr())));
#else
  PyObject* target = nullptr;
  return PyWeakref_GetRef(weak.ptr(), &target) == 0 ? py::none() : checked(target);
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
