// All that differs between versions and builds of CPython, and all that its public API lacks.
//
// No other file asks which Python it is compiled for. One binary serves every patch release of a
// minor version, so what differs between those is found out at run time.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "plugins/elf/needs.hpp"

namespace ironpickle::python {

/// That of the Python which this module was compiled for.
PythonAbi own_abi();

/// Throws ImportError if a free-threaded Python was told never to take the GIL.
void require_gil();

/// How many more nested calls through C this thread may make. From 3.14 on, Python checks the
/// stack's bounds in place of counting, and the number has no effect.
int& calls_left();

/// Gives Python the bounds of the stack that this thread now runs on. It does not need the GIL.
void report_stack() noexcept;

/// A number that changes whenever the class or a base does. It is zero until the next look-up of an
/// attribute.
const unsigned& version_of(PyTypeObject* cls);

/// Of Python's collector.
constexpr int oldest_generation = 2;

/// The oldest generation that a collection covers, if `gc.callbacks` are told this one.
int generation_covered(int announced);

/// Whether Python looks at old objects a few at a time, and never at all of them unless it is
/// asked.
bool collects_in_increments();

/// What a weak reference or a proxy refers to, or None.
py::object referent(py::handle weak);

/// Whether it stands for a `lazy import` that has not happened yet.
bool is_lazy_import(py::handle object);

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
