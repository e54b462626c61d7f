// Each of these adds one file's functions and classes to `ironpickle._native`.
#pragma once

#include <pybind11/pybind11.h>

namespace ironpickle::python {

void bind_types(pybind11::module_& module);
void bind_plugins(pybind11::module_& module);
void bind_layer(pybind11::module_& module);
void bind_nodes(pybind11::module_& module);
void bind_fast_calls(pybind11::module_& module);
void bind_introspection(pybind11::module_& module);
void bind_fingerprint(pybind11::module_& module);
void bind_dump(pybind11::module_& module);

/// The `tp_init` slot of generated classes.
int initialise_instance(PyObject* self, PyObject* args, PyObject* keywords);

/// Makes this interpreter the one that the library calls.
void become_guest();

}  // namespace ironpickle::python
