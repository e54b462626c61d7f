// Lets Python's collector free cycles that pass through native objects.
//
// `tp_traverse` cannot follow C++ pointers itself: a child may have several parents, and a thread
// may be changing them. So a collection begins by counting owners, starting from the Python halves
// of its generations. A native object is read only once all of its owners are accounted for, which
// proves that no other C++ code holds it. Each such object gets a Python stand-in that refers to
// its half and to its children's stand-ins, and the collector does the rest. Cycles of plain
// shared_ptr leak, as in C++.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// For `gc.callbacks`.
void on_collection(const std::string& phase, const py::dict& info);

}  // namespace ironpickle::python
