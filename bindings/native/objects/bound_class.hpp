// Bound classes: those that a user's own pybind11 module binds, and marks with `ip::pickling()`.
//
// Their instances have pybind11's layout, with no room for a Half, so the Halves live in a table
// beside them. `bind_class` wraps the slots that create, free and traverse an instance, to keep
// that table and to show it to the collector. The user's module may have been built with another
// pybind11 than ours, so its instances are reached only through the abi::BoundCalls that it gives.
//
// An instance may hold an object of a derived C++ class that nobody has bound: a factory has
// returned it, or it is a plugin's. pybind11 then has a pointer to the bound base, and the Half has
// the whole object with its real type. _objects/bound_bases.py makes the Python classes for those.
#pragma once

#include <span>

#include "bindings/native/objects/half.hpp"
#include "core/graph/graph_writer.hpp"

namespace ironpickle::python {

void bind_bound_classes(py::module_& module);

bool is_bound(const TypeEntry& type);
/// Whether it is a bound class or a subclass of one, so that its instances have pybind11's layout.
bool has_bound_layout(py::handle cls);
/// Null if it is not bound.
py::object bound_class(const TypeEntry& type);
/// The bound classes of a type table. Their modules must be imported before it can load.
py::list bound_classes_in(const decltype(GraphWriter::types)& types);

/// Null unless it is an instance of a bound class.
Half* bound_half(py::handle object);
py::object make_bound(py::handle cls, const Object& object);
/// Gives the object to an instance that has none. The caller attaches the half.
void hold_in_bound(Half& half, const Object& object);

/// pybind11 does not say when an instance gets its native object, so we look before each search.
void adopt_bound_instances();

}  // namespace ironpickle::python
