#include "bindings/introspection.hpp"

#include "bindings/half.hpp"
#include "core/walk.hpp"

namespace ironpickle::python {
namespace {

/// A `reducer_override` that calls `self.reduce` unless the object's class is in `self.ordinary`.
PyObject* route(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  static PyObject* const ordinary_name = PyUnicode_InternFromString("ordinary");
  static PyObject* const reduce_name = PyUnicode_InternFromString("reduce");
  if (count != 2) return PyErr_Format(PyExc_TypeError, "reducer_override takes one object.");
  const auto ordinary =
      py::reinterpret_steal<py::object>(PyObject_GetAttr(arguments[0], ordinary_name));
  if (!ordinary) return nullptr;
  const int found = PySet_Contains(ordinary.ptr(), py::type::handle_of(arguments[1]).ptr());
  if (found != 0) return found > 0 ? Py_NewRef(Py_NotImplemented) : nullptr;
  return PyObject_CallMethodOneArg(arguments[0], reduce_name, arguments[1]);
}

bool is_compiled(const py::type& cls) {
  // Every class that a `class` statement or a call of `type` makes has this slot.
  static const traverseproc of_python_classes =
      reinterpret_cast<PyTypeObject*>(py::module_::import("abc").attr("ABC").ptr())->tp_traverse;
  return reinterpret_cast<PyTypeObject*>(cls.ptr())->tp_traverse != of_python_classes;
}

py::object referent(py::handle weak) {
  PyObject* target = PyWeakref_GetObject(weak.ptr());
  if (target == nullptr) throw py::error_already_set();
  return py::reinterpret_borrow<py::object>(target);
}

std::string native_path(py::handle from, py::handle to) {
  Half* parent = half_of(from);
  const Half* child = half_of(to);
  if (parent == nullptr || child == nullptr || !parent->object.owner || !child->object.owner)
    return "";
  return path_to(*parent->object.type->record, parent->object.owner.get(),
                 child->object.owner.get());
}

}  // namespace

void bind_introspection(py::module_& module) {
  static PyMethodDef definition{"route",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(route)),
                                METH_FASTCALL, nullptr};
  const auto function = py::reinterpret_steal<py::object>(PyCFunction_New(&definition, nullptr));
  module.attr("route") = py::reinterpret_steal<py::object>(PyInstanceMethod_New(function.ptr()));
  module.def("is_compiled", is_compiled);
  module.def("referent", referent);
  module.def("native_path", native_path);
}

}  // namespace ironpickle::python
