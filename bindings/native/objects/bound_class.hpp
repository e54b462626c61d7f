// Bound classes: those that a user's own pybind11 module binds, and marks with `ip::pickling()`.
//
// Their instances have pybind11's layout, with no room for a Half, so the Halves live in a table
// beside them. `bind_class` wraps the slots that create, free and traverse an instance, to keep
// that table and to show it to the collector. The user's module may have been built with another
// pybind11 than ours, so its instances are reached only through the abi::BoundCalls that it gives.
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
