// A short way for the numbers that most calls pass. Whatever it declines takes the way of
// convert.hpp, which gives the same result or the error.
#pragma once

#include <cstdint>
#include <utility>

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// Room for any of these numbers, or for a raw pointer.
using Word = std::uint64_t;

/// Calls `use` with a null pointer to the record's type, if that is one of them.
template <class Use>
[[gnu::always_inline]] inline bool as_plain_number(const abi::TypeRecord& record, Use use) {
  const auto attempt = [&]<class... T>(T*... none) {
    return ((record.cpp_type == &typeid(T) && use(none)) || ...);
  };
  return attempt(static_cast<int*>(nullptr), static_cast<double*>(nullptr),
                 static_cast<bool*>(nullptr), static_cast<std::int64_t*>(nullptr),
                 static_cast<std::uint64_t*>(nullptr));
}

inline bool is_plain_number(const abi::TypeRecord& record) {
  return as_plain_number(record, [](const void* /*none*/) { return true; });
}

inline bool read_plain_number(const abi::TypeRecord& record, PyObject* object, Word& word) {
  return as_plain_number(record, [&]<class T>(T* /*none*/) {
    if constexpr (std::is_same_v<T, bool>) {
      if (!PyBool_Check(object)) return false;
      ::new (&word) T(object == Py_True);
    } else if constexpr (std::is_same_v<T, double>) {
      if (!PyFloat_CheckExact(object)) return false;
      ::new (&word) T(PyFloat_AS_DOUBLE(object));
    } else {
      if (!PyLong_CheckExact(object)) return false;
      int overflow = 0;
      const long number = PyLong_AsLongAndOverflow(object, &overflow);
      if (overflow != 0 || !std::in_range<T>(number)) return false;
      ::new (&word) T(static_cast<T>(number));
    }
    return true;
  });
}

/// Null if it is no such number.
inline py::object plain_number_to_python(const abi::TypeRecord& record, const void* value) {
  py::object number;
  as_plain_number(record, [&]<class T>(T* /*none*/) {
    number = py::cast(*std::launder(static_cast<const T*>(value)));
    return true;
  });
  return number;
}

}  // namespace ironpickle::python
