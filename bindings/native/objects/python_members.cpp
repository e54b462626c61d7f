#include "bindings/native/objects/python_members.hpp"

#include <pybind11/numpy.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

MemberGraph::Node& node_for(MemberGraph& graph, py::handle value) {
  if (py::isinstance<py::array>(value)) return graph.add(view_of_array(value).value_or(Tensor()));
  if (Half* half = half_of(value)) return graph.add(native_of(*half));
  return graph.add_guest_value(keep_alive(py::reinterpret_borrow<py::object>(value)));
}

void add_python_members(MemberGraph& graph, MemberGraph::Node& node, py::handle members_of) {
  const Object& object = node.object;
  const Half* half = object.type != nullptr ? find_half(object.owner.get(), object.type) : nullptr;
  const auto value = py::reinterpret_borrow<py::object>(
      half != nullptr ? half->self : static_cast<PyObject*>(node.guest_value.get()));
  if (!value) return;
  for (const py::handle pair : members_of(value)) {
    const auto [name, member] = pair.cast<std::pair<py::str, py::object>>();
    const py::bytes encoded =
        checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "backslashreplace"));
    node.members.push_back({encoded, &node_for(graph, member)});
  }
}

}  // namespace ironpickle::python
