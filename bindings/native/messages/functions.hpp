// The reduction of a function that goes by value, and its rebuilders.
//
// A function is first made with empty globals and empty cells. It is filled afterwards, since what
// it reads may refer back to it:
//
//   function = make("function", code, scope, cells, name, qualname, module)
//   finish(function, ("function.state", attributes, {"__globals__": {"rate": 2}}))
//
// The second step lists only what differs from a new function, and is left out if nothing does.
//
// Functions that share their globals or a cell here share them there. So a pass has one stand-in
// for each of those, in its `stand_ins`: a dict from the original's id to the two objects. The
// original is kept, so that no other object gets its id. A stand-in's own id leads to None.
#pragma once

#include "bindings/native/interpreter/builtins.hpp"

namespace ironpickle::python {

/// What stands for these globals in the pickle. It has what a relative import needs.
py::object scope_for(py::handle stand_ins, py::handle globals);

/// The function's globals are what `scope` loads as. `slots` has what the caller has chosen for its
/// annotations, its `__globals__` and the like, and gets the rest. Unless `cells` is None, it
/// replaces the empty cells that the function starts with.
py::object reduce_function(py::handle stand_ins, py::handle function, py::handle scope,
                           py::handle slots, py::handle cells);

py::object reduce_cell(py::handle cell, py::handle session);

void bind_functions(py::module_& module);

}  // namespace ironpickle::python
