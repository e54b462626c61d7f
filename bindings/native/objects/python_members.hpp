// Python's values in a MemberGraph.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/value/member_graph.hpp"

namespace ironpickle::python {

/// An array is a tensor, a native object is itself, and anything else is a guest value.
MemberGraph::Node& node_for(MemberGraph& graph, py::handle value);

/// `members_of` takes a Python value, and returns pairs of a name and a member.
void add_python_members(MemberGraph& graph, MemberGraph::Node& node, py::handle members_of);

}  // namespace ironpickle::python
