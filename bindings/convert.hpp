// C++ values to Python ones and back, by their records. docs/python.md has the table.
#pragma once

#include "bindings/gil.hpp"
#include "reflect/value.hpp"

namespace ironpickle::python {

/// How containers and classes, which are copied, come out.
enum class Copies : std::uint8_t {
  /// Ordinary Python values: a function's result or argument.
  plain,
  /// Values that refuse changes: the inside of a field.
  frozen,
  /// Also hashable: a key.
  key,
};

py::object to_python(const abi::TypeRecord& record, const void* value,
                     Copies copies = Copies::plain);

/// Raises TypeError, ValueError or OverflowError. With `exact`, a number must be of the right kind,
/// and must not be rounded: that is the first try among overloads and a variant's alternatives.
Value from_python(const abi::TypeRecord& record, py::handle object, bool exact = false);

/// Whether the exception being handled says that a value did not convert.
bool is_conversion_error();

/// Gives an existing value the contents of another, which it may move from.
void assign(const abi::TypeRecord& record, void* existing, void* source);

/// An object of its own that holds a copy of a class.
Object copy_of(const TypeEntry& type, const void* value);

}  // namespace ironpickle::python
