// What `module.cpp` takes from the files of this folder that have no header of their own.
#pragma once

#include <pybind11/pybind11.h>

namespace ironpickle::python {

void bind_nodes(pybind11::module_& module);
void bind_key_cycles(pybind11::module_& module);
void bind_introspection(pybind11::module_& module);
void bind_change_hash(pybind11::module_& module);
void bind_outline(pybind11::module_& module);
void bind_entries(pybind11::module_& module);
void bind_updates(pybind11::module_& module);
void bind_reload(pybind11::module_& module);

}  // namespace ironpickle::python
