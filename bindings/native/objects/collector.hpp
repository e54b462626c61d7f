// Lets Python's garbage collector free cycles that pass through C++ fields:
//
//   child.parent = model            # A Python attribute, which the collector sees.
//   model.layers = [child]          # A C++ vector of shared_ptr, which it does not.
//
// The collector frees a group of objects if all references to them come from inside the group. It
// asks each object for its references through `tp_traverse`. That cannot simply follow C++
// pointers: an object may have owners that Python knows nothing of, and another thread may be
// changing it.
//
// So each collection begins by counting owners, from the Python halves of the generations that it
// collects. When the count of a native object reaches its `use_count`, every owner is known, and no
// other C++ code can be using it. It is then "closed": its fields are read, and each pointer in
// them counts as an owner of another object.
//
// Each closed object gets a stand-in, a Python object that lasts for this collection. It refers to
// the object's pinned half, and to the stand-ins of its children. The cycle above then consists of
// Python references alone, and the collector does the rest:
//
//   model -> stand-in of model -> stand-in of child -> child -> model
//
// That needs a collection that covers the whole cycle, and says so in advance. An incremental
// collector has none for old objects, so there we ask for a full one whenever the heap has grown by
// a quarter, which is the rule that other versions of Python follow by themselves.
//
// A cycle of shared_ptr alone leaks, as it does in C++.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// For `gc.callbacks`.
void on_collection(const std::string& phase, const py::dict& info);

/// Runs the full collection that we have asked for, if the main thread has not got round to it.
void collect_if_due();

}  // namespace ironpickle::python
