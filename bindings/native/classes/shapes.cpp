#include "bindings/native/classes/shapes.hpp"

#include <array>

#include "bindings/native/values/convert.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/calls.hpp"

namespace ironpickle::python {
namespace {

const char* kind_name_of(const abi::TypeRecord& record) {
  static constexpr std::array names{
      "opaque",   "bool",  "int",      "int",     "float",    "complex", "str",
      "path",     "enum",  "time",     "time",    "sequence", "set",     "map",
      "sequence", "tuple", "optional", "variant", "pointer",  "pointer", "pointer",
      "function", "class", "class",    "tensor",  "type"};
  if (record.size == 0) return "void";
  if (abi::is_raw_pointer(record)) return is_class(record.parts[0]()) ? "pointer" : "opaque";
  if (record.has(abi::flag::character)) return "str";
  if (record.has(abi::flag::repeats)) return record.kind == abi::Kind::map ? "pairs" : "sequence";
  const auto index = static_cast<std::size_t>(record.kind);
  return index < names.size() ? names.at(index) : "opaque";
}

py::object default_to_python(const abi::DefaultRecord& record) try {
  const abi::TypeRecord& type = record.parameter->type();
  const Value value = make_default(record);
  if (!abi::is_raw_pointer(type)) return to_python(type, value.get());
  return *static_cast<void**>(value.get()) == nullptr ? py::object(py::none()) : py::ellipsis();
} catch (const std::exception&) {
  return py::ellipsis();  // The call that needs this default will raise.
}

}  // namespace

py::tuple shape_of(const abi::TypeRecord& record) {
  if (record.kind == abi::Kind::adapted) return shape_of(seen_as(record));
  py::list parts;
  if (record.kind == abi::Kind::function) {
    parts.append(shape_of(record.parts[1]()));
    for (const abi::Parameter& parameter : record.parameters)
      parts.append(shape_of(parameter.type()));
  } else {
    for (const abi::RecordOf part : record.parts) parts.append(shape_of(part()));
  }
  const bool has_class = is_class(record) || record.declaration != nullptr;
  return py::make_tuple(kind_name_of(record),
                        has_class ? py::cast(Type(&entry_of(record))) : py::none(), parts);
}

py::list shapes_of(const abi::TypeRecord& owner, abi::List<abi::Parameter> parameters) {
  py::list shapes;
  for (const abi::Parameter& parameter : parameters) {
    const abi::DefaultRecord* found = find_default(owner, parameter);
    shapes.append(py::make_tuple(
        parameter.name != nullptr ? to_text(parameter.name) : py::none(),
        shape_of(parameter.type()), parameter.passing == abi::Passing::reference,
        found != nullptr ? py::tuple(py::make_tuple(default_to_python(*found))) : py::tuple()));
  }
  return shapes;
}

}  // namespace ironpickle::python
