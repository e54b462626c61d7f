// The library's pybind11 module. ironpickle adds the three declarations, and one line to each
// class.
#include <pybind11/stl.h>

#include <ironpickle/pybind11.hpp>

#include "shapes.hpp"

namespace ip = ironpickle;
namespace py = pybind11;
using shapes::Group;
using shapes::Shape;
using shapes::Square;

IRONPICKLE_TYPE(Shape, "shapes.Shape", field("parent", &Shape::parent));
IRONPICKLE_TYPE(Square, "shapes.Square", base<Shape>(), field("side", &Square::side));
IRONPICKLE_TYPE(Group, "shapes.Group", field("members", &Group::members));

namespace {

struct PyShape : Shape {
  double area() const override { PYBIND11_OVERRIDE_PURE(double, Shape, area, ); }
};

struct PySquare : Square {
  using Square::Square;
  double area() const override { PYBIND11_OVERRIDE(double, Square, area, ); }
};

}  // namespace

PYBIND11_MODULE(shapes, module) {
  py::class_<Shape, PyShape, std::shared_ptr<Shape>>(module, "Shape")
      .def(ip::pickling())
      .def(py::init<>())
      .def("area", &Shape::area)
      .def_property(
          "parent", [](const Shape& shape) { return shape.parent.lock(); },
          [](Shape& shape, const std::shared_ptr<Group>& parent) { shape.parent = parent; });

  py::class_<Square, Shape, PySquare, std::shared_ptr<Square>>(module, "Square", py::dynamic_attr())
      .def(ip::pickling())
      .def(py::init<double>(), py::arg("side"))
      .def_readwrite("side", &Square::side);

  py::class_<Group, std::shared_ptr<Group>>(module, "Group")
      .def(ip::pickling())
      .def(py::init<std::vector<std::shared_ptr<Shape>>>(), py::arg("members"))
      .def("total", &Group::total)
      .def_readwrite("members", &Group::members);
}
