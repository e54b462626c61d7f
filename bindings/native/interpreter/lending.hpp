// Lends an array's memory to a framework, which may give it back from any thread.
//
// NumPy's own DLPack capsule takes the GIL when it is given back. Paddle gives memory back from its
// executor's threads, under a lock that it also takes, with the GIL, for each new capsule. The two
// threads then wait for each other for ever. Ours is given back without the GIL.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// A DLPack capsule on the array's memory, even if that is read-only. Raises TypeError if a tensor
/// cannot have the array's dtype or layout.
py::capsule lend_array(py::handle array);

}  // namespace ironpickle::python
