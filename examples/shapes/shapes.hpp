// A small library with an abstract base class of its own. It knows nothing of Python or ironpickle.
#pragma once

#include <memory>
#include <vector>

namespace shapes {

struct Group;

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;

  std::weak_ptr<Group> parent;
};

struct Square : Shape {
  Square() = default;
  explicit Square(double side) : side(side) {}
  double area() const override { return side * side; }

  double side = 1;
};

struct Group {
  double total() const {
    double sum = 0;
    for (const auto& member : members) sum += member->area();
    return sum;
  }

  std::vector<std::shared_ptr<Shape>> members;
};

}  // namespace shapes
