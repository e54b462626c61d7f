// A Session's `reducer_override`. It follows the `Plan` of each object's class, and keeps track of
// the objects that the pickler is inside. `_reducing/plans.py` explains both.
//
// The pickler does not say when it has finished an object. But it holds the object's reduction
// until then. So `session.entered` holds each reduction too, and one that nothing else holds is
// finished.
#include <cstdint>

#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/depth.hpp"

namespace ironpickle::python {
namespace {

/// The fields of a `Plan`, and of an entry of `session.entered`.
enum PlanField : std::uint8_t { plan_reducer, plan_fallback, plan_adds, plan_keeps, plan_is_keyed };
enum EntryField : std::uint8_t { entry_scope, entry_reduction };

struct RouteNames {
  PyObject* plans = PyUnicode_InternFromString("plans");
  PyObject* plan_for = PyUnicode_InternFromString("plan_for");
  PyObject* override = PyUnicode_InternFromString("override");
  PyObject* entered = PyUnicode_InternFromString("entered");
  PyObject* keyed = PyUnicode_InternFromString("keyed");
};

/// Drops the entries of finished objects, and returns the scope of the innermost other one.
long current_scope(PyObject* entered) {
  for (Py_ssize_t size = PyList_GET_SIZE(entered); size != 0; size = PyList_GET_SIZE(entered)) {
    PyObject* entry = PyList_GET_ITEM(entered, size - 1);
    if (Py_REFCNT(PyTuple_GET_ITEM(entry, entry_reduction)) > 1)
      return PyLong_AsLong(PyTuple_GET_ITEM(entry, entry_scope));
    if (PyList_SetSlice(entered, size - 1, size, nullptr) != 0) throw py::error_already_set();
  }
  return 0;
}

/// A reducer may return a tuple that it keeps, whose count of references would never fall.
py::object unshared(py::object reduced) {
  if (Py_REFCNT(reduced.ptr()) == 1) return reduced;
  return checked(PySequence_Tuple(checked(PySequence_List(reduced.ptr())).ptr()));
}

py::object follow_plan(py::handle session, py::handle object) {
  static const RouteNames names;
  const auto attribute = [&](PyObject* name) {
    return checked(PyObject_GetAttr(session.ptr(), name));
  };
  auto plan = py::reinterpret_borrow<py::object>(
      PyDict_GetItemWithError(attribute(names.plans).ptr(), py::type::handle_of(object).ptr()));
  if (!plan && PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (!plan) plan = checked(PyObject_CallMethodOneArg(session.ptr(), names.plan_for, object.ptr()));
  auto reduced = py::reinterpret_borrow<py::object>(Py_NotImplemented);
  if (plan.is_none()) return reduced;

  const auto field = [&](PlanField index) {
    return py::handle(PyTuple_GET_ITEM(plan.ptr(), index));
  };
  const py::object entered = attribute(names.entered);
  const long outer = current_scope(entered.ptr());
  if (field(plan_is_keyed).ptr() == Py_True) {
    const py::object keyed = attribute(names.keyed);
    if (PyDict_SetItem(keyed.ptr(), checked(PyLong_FromVoidPtr(object.ptr())).ptr(),
                       py::make_tuple(object, outer).ptr()) != 0)
      throw py::error_already_set();
  }

  if (const py::object override = attribute(names.override); !override.is_none()) {
    reduced = checked(PyObject_CallOneArg(override.ptr(), object.ptr()));
  } else if (!field(plan_reducer).is_none()) {
    const std::array arguments{object.ptr(), session.ptr()};
    reduced = checked(PyObject_Vectorcall(field(plan_reducer).ptr(), arguments.data(), 2, nullptr));
  }
  if (reduced.ptr() == Py_NotImplemented && !field(plan_fallback).is_none())
    reduced = checked(PyObject_CallOneArg(field(plan_fallback).ptr(), object.ptr()));

  const long scope =
      (outer & PyLong_AsLong(field(plan_keeps).ptr())) | PyLong_AsLong(field(plan_adds).ptr());
  if (scope == outer || PyTuple_Check(reduced.ptr()) == 0) return reduced;
  reduced = unshared(std::move(reduced));
  if (PyList_Append(entered.ptr(), py::make_tuple(scope, reduced).ptr()) != 0)
    throw py::error_already_set();
  return reduced;
}

PyObject* route(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "reducer_override takes one object.");
  return in_slot<PyObject*>(nullptr, [&] {
    check_depth(arguments[0]);
    return follow_plan(arguments[0], arguments[1]).release().ptr();
  });
}

}  // namespace

void bind_route(py::module_& module) { add_method(module, "route", route); }

}  // namespace ironpickle::python
