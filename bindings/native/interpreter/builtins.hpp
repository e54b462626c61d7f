// Functions that Python calls without pybind11's dispatch, for paths where that would show.
#pragma once

#include "bindings/native/interpreter/errors.hpp"

namespace ironpickle::python {

template <class Function>
py::object as_builtin(const char* name, Function* function, int flags, const char* doc,
                      py::handle module) {
  auto* definition = new PyMethodDef{
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), flags, doc};
  return checked(PyCFunction_NewEx(definition, module.ptr(), module.attr("__name__").ptr()));
}

using FastCall = PyObject*(PyObject*, PyObject* const*, Py_ssize_t);

/// As an attribute of a class, the function gets the instance as its first argument.
inline void add_method(py::module_& module, const char* name, FastCall* function) {
  module.attr(name) = checked(
      PyInstanceMethod_New(as_builtin(name, function, METH_FASTCALL, nullptr, module).ptr()));
}

}  // namespace ironpickle::python
