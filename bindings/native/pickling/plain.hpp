// Plain data in files: what loads with no unpickler. `_files/plain.py` knows the typed values.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/archive/plain.hpp"
#include "core/graph/graph_reader.hpp"

namespace ironpickle::python {

/// None if the value has a cycle, or is too deep or too much shared. `split` takes apart each
/// object that is not built in: it returns a tensor's row or an object's number after that word, a
/// type's name and its items, or None.
py::object encode_plain(py::handle value, py::handle split);

/// `join` gets each typed value's name and items, `array` a tensor's row, and `native` an object's
/// number.
using Lookup = std::function<py::object(std::uint64_t)>;
py::object decode_plain(std::string_view section, py::handle join, const Lookup& array,
                        const Lookup& native);
/// The same for a part of a section.
py::object decode_value(const Plain& value, py::handle join, const Lookup& array,
                        const Lookup& native);

/// The root of a graph that C++ wrote.
py::object decode_cpp_root(GraphReader& graph);

}  // namespace ironpickle::python
