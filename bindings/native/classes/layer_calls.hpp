// The values of a layer's call, between C++ and Python, and the library's calls into Python layers.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/value/guest_layers.hpp"

namespace ironpickle::python {

Tensors to_tensors(const py::tuple& inputs);
/// The values stay Python objects.
Keywords to_keywords(const py::dict& keywords);
/// One array, or a tuple of them.
py::object to_python_values(const LayerValues& values);

GuestLayers& python_layers();

}  // namespace ironpickle::python
