// What `module.cpp` takes from the files of this folder that have no header of their own.
#pragma once

#include <pybind11/pybind11.h>

namespace ironpickle::python {

void bind_fast_calls(pybind11::module_& module);
void bind_route(pybind11::module_& module);
void bind_depth(pybind11::module_& module);
void bind_usual_reducers(pybind11::module_& module);

}  // namespace ironpickle::python
