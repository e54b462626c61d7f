// Plain data in files: what loads with no unpickler. `_plain.py` knows the typed values.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/graph/graph_reader.hpp"

namespace ironpickle::python {

/// None if the value has a cycle, or is too deep or too much shared. `split` takes apart each
/// object that is not built in: it returns a tensor's row or an object's number after that word, a
/// type's name and its items, or None.
py::object encode_plain(py::handle value, py::handle split);

/// `join` gets each typed value's name and items.
py::object decode_plain(GraphReader& graph, std::string_view section, py::handle join);

/// The root of a graph that C++ wrote.
py::object decode_cpp_root(GraphReader& graph);

}  // namespace ironpickle::python
