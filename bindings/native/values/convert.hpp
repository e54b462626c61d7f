// C++ values to Python ones and back, by their records. docs/python.md has the table.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/graph/compose.hpp"
#include "reflect/value.hpp"

namespace ironpickle::python {

inline bool is_class(const abi::TypeRecord& record) {
  return record.kind == abi::Kind::structure || record.kind == abi::Kind::cereal;
}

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

/// The same for a value that nothing else needs. An array takes over a matrix's memory.
py::object to_python(Value&& value, Copies copies);

/// Raises TypeError, ValueError or OverflowError. With `exact`, a number must be of the right kind,
/// and must not be rounded: that is the first try among overloads and a variant's alternatives.
/// A container gets the comparator or the hash of `model`, if there is one.
Value from_python(const abi::TypeRecord& record, py::handle object, bool exact = false,
                  const void* model = nullptr);

/// Converts one element of a container, which for a map gives a key and a value.
void add_element(std::vector<Value>& parts, const abi::TypeRecord& container, py::handle element,
                 bool exact = false);

/// Whether the exception being handled says that a value did not convert.
bool is_conversion_error();

// For values that have no record.
py::object number_to_python(abi::Kind kind, std::size_t size, const void* value);
py::object text_to_python(abi::Kind kind, std::size_t width, const void* characters,
                          std::size_t count);
inline py::object to_text(std::string_view text) {
  return text_to_python(abi::Kind::string, 1, text.data(), text.size());
}
/// A class is the object itself, and any other type its value.
py::object object_to_python(const Object& object, Copies copies);

/// An object of its own that holds a copy of a class.
Object copy_of(const TypeEntry& type, const void* value);

}  // namespace ironpickle::python
