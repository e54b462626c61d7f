// All that differs between versions and builds of CPython, and all that its public API lacks.
//
// No other file asks which Python it is compiled for. One binary serves every patch release of a
// minor version, so what differs between those is found out at run time.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// What a weak reference or a proxy refers to, or None.
py::object referent(py::handle weak);

/// The object's `__dict__`, if it has one that is not empty. No descriptor runs.
py::handle attributes_of(py::handle object);

/// What `set_notes` gave the code object, or null. They are freed with it.
py::handle notes_in(py::handle code);
void set_notes(py::handle code, py::object notes);

/// What a function's `def` declares beside its code. Each may be null, and none is evaluated.
struct Declarations {
  PyObject* annotations = nullptr;
  /// The function that computes `annotations` on first use.
  PyObject* annotate = nullptr;
  PyObject* type_parameters = nullptr;
};
Declarations declarations_of(PyFunctionObject& function);

}  // namespace ironpickle::python
