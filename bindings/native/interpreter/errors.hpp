// C++ exceptions as Python ones.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// Makes this module's functions raise the package's own exceptions.
void translate_errors();

/// The reverse, for a load that C++ has asked Python to do.
[[noreturn]] void throw_as_load_error(const py::error_already_set& error);

/// Runs the body of a type's slot, from which no exception may escape.
template <class Result, class Work>
Result in_slot(Result failure, Work work) {
  try {
    return work();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
  }
  return failure;
}

/// Takes over a new reference, or throws the error that a null one stands for.
inline py::object checked(PyObject* made) {
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

std::string type_name(py::handle object);

}  // namespace ironpickle::python
