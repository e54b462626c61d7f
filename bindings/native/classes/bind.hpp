// What `module.cpp` takes from the files of this folder that have no header of their own.
#pragma once

#include <pybind11/pybind11.h>

namespace ironpickle::python {

void bind_types(pybind11::module_& module);
void bind_plugins(pybind11::module_& module);
void bind_methods(pybind11::module_& module);
void bind_layer(pybind11::module_& module);
void bind_training(pybind11::module_& module);

/// The `tp_init` slot of generated classes.
int initialise_instance(PyObject* self, PyObject* args, PyObject* keywords);

}  // namespace ironpickle::python
