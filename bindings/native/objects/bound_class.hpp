// Classes that somebody's pybind11 module binds, and marks with `ip::pickling()`.
//
// Their instances have pybind11's layout, so their halves live in a table beside them. The class's
// slots are wrapped to keep that table, and to show the halves to the collector.
#pragma once

#include <span>

#include "bindings/native/objects/half.hpp"
#include "core/graph/graph_writer.hpp"

namespace ironpickle::python {

void bind_bound_classes(py::module_& module);

bool is_bound(const TypeEntry& type);
/// Null if it is not bound.
py::object bound_class(const TypeEntry& type);
/// The bound classes of a type table. Their modules must be imported before it can load.
py::list bound_classes_in(const decltype(GraphWriter::types)& types);

/// Null unless it is an instance of a bound class.
Half* bound_half(py::handle object);
py::object make_bound(py::handle cls, const Object& object);

/// pybind11 does not say when an instance gets its native object, so we look before each search.
void adopt_bound_instances();

}  // namespace ironpickle::python
