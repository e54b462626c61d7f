// Loads a container that has a pickle, in this order:
//
// 1. Another Python compiles its sources. Its requirements are compared with what this process has.
// 2. The prelude imports the extension modules that declare the native graph's types.
// 3. C++ reads the tensors, loads the plugins, and builds the native graph.
// 4. The pickle runs. It gives the native objects their Python classes and attributes.
// 5. The native objects' after-load hooks run.
//
// `_messages/unpickler.py` has the steps that need Python. A message of functions and arrays runs
// none of them, and does not even get a `Loading`.
#pragma once

#include "bindings/native/pickling/load.hpp"

namespace ironpickle::python {

struct UnpicklingOptions {
  /// The caller's `Loading`, if it has one.
  py::handle loading = Py_None;
  /// Tuples of out-of-band buffers: the pickle's own, and the tensors'.
  py::handle own_buffers{};
  py::handle storages{};
  bool zero_copy = false;
};

/// Closes the load.
py::object unpickle(Load& load, const UnpicklingOptions& options = {});

void bind_unpickling(py::module_& module);

}  // namespace ironpickle::python
