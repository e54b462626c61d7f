// Collects what C and C++ code prints, for a notebook: see `_compiled/cells/output.py`.
//
// C's `stdout` and `stderr`, which C++'s streams write through, each get a file in memory in the
// place of their descriptor. Unlike a pipe, a file never makes a writer wait for a reader that
// needs the GIL. Descriptors 1 and 2 stay as they are, for Python and for child processes.
#pragma once

#include <pybind11/pybind11.h>

namespace ironpickle::python {

void bind_c_output(pybind11::module_& module);

}  // namespace ironpickle::python
