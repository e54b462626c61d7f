// Matches a Python call with one of several C++ parameter lists.
#pragma once

#include <span>
#include <vector>

#include "bindings/native/interpreter/gil.hpp"
#include "reflect/value.hpp"

namespace ironpickle::python {

class Arguments {
 public:
  /// Takes the first overload that fits exactly, or else the first that fits. Raises TypeError.
  Arguments(const std::string& function, std::span<const abi::List<abi::Parameter>> overloads,
            const py::tuple& args, const py::dict& keywords);

  std::size_t overload = 0;
  std::vector<void*> addresses;

 private:
  void convert(abi::List<abi::Parameter> parameters, const std::vector<py::object>& given,
               bool exact);

  std::vector<Value> values_;
  std::vector<Object> lent_;
};

}  // namespace ironpickle::python
