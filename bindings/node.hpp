// One native object at a time, for picklers that are not ours, and for `copy`.
//
// Such a pickler gives us no context for a whole dump. So each object is a node of its own, whose
// pointers and storages are Python objects: the pickler's memo then keeps sharing and cycles.
#pragma once

#include "bindings/gil.hpp"

namespace ironpickle::python {

void bind_nodes(py::module_& module);

}  // namespace ironpickle::python
