// Reads what C++ saved by its stored schema alone, since Python cannot name the type that it wants.
#include <pybind11/complex.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/pickling/plain.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/archive/plain.hpp"
#include "core/graph/evolution.hpp"
#include "core/value/settle.hpp"
#include "ironpickle/reflect/type.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

class SchemaReader {
 public:
  explicit SchemaReader(GraphReader& graph) : in_(&graph) {}

  /// Objects that the graph does not hold, whose after-load hooks are still to run.
  std::vector<Object> owned;

  py::object read_class(std::uint64_t row) {
    const TypeEntry& type = in_->class_in_row(row);
    Value value = load_new(*in_, in_->schema_of(in_->row(row), &type), *type.record);
    return object_to_python(owned.emplace_back(Object{std::move(value).share(), &type}),
                            Copies::plain);
  }

  py::object read(const SchemaNode& stored, int depth = 0, bool is_key = false) {
    if (depth == PlainTree::deepest)
      throw SchemaError("the value nests too deeply for Python. Save it behind a shared_ptr.");
    const auto part = [&](std::size_t i) { return read(*stored.parts[i], depth + 1, is_key); };
    switch (stored.kind) {
      case Kind::boolean:
        return py::bool_(detail::read_bool(*in_));
      case Kind::signed_integer:
      case Kind::unsigned_integer:
      case Kind::floating:
        return read_scalar(stored);
      case Kind::complex: {
        const auto real = part(0).cast<double>();
        return py::cast(std::complex(real, part(0).cast<double>()));
      }
      case Kind::string:
      case Kind::path: {
        const std::size_t each = stored.kind == Kind::string ? stored.extent : 1;
        const std::size_t count = detail::read_count(*in_, each);
        return text_to_python(stored.kind, each, detail::take(*in_, count * each), count);
      }
      case Kind::enumeration:
      case Kind::duration:
      case Kind::time_point:
        return part(0);
      case Kind::optional:
        return detail::read_bool(*in_) ? part(0) : py::none();
      case Kind::variant: {
        const std::uint64_t index = detail::read_varint(*in_);
        if (index >= stored.parts.size()) detail::fail(*in_, abi::Fault::bad_value);
        return part(index);
      }
      case Kind::tensor:
      case Kind::type:
        return read_row(stored.kind);
      case Kind::shared:
      case Kind::weak:
      case Kind::function:
      case Kind::unique:
        return read_pointer(stored.kind, depth);
      case Kind::structure:
        return read_fields(stored, depth);
      case Kind::cereal:
        throw SchemaError(
            "Python cannot read a cereal type that is held by value. Save it behind a shared_ptr.");
      default:
        return read_container(stored, depth, is_key);
    }
  }

 private:
  py::object read_scalar(const SchemaNode& stored) {
    if (stored.extent <= sizeof(double))
      return number_to_python(stored.kind, stored.extent, detail::take(*in_, stored.extent));
    const Number number = read_stored_number(*in_, stored);
    return number_to_python(stored.kind, sizeof(number), &number);
  }

  py::object read_row(Kind kind) {
    const std::uint64_t row = detail::read_varint(*in_);
    if (row == 0) return py::none();
    if (kind == Kind::tensor) return to_array(in_->tensor(row - 1));
    return upcalls().class_of(Type(&in_->class_in_row(row - 1)));
  }

  py::object read_pointer(Kind kind, int depth) {
    const PointerTag tag = PointerTag::decode(detail::read_varint(*in_));
    if (tag.encode() == 0) return py::none();
    if (kind != Kind::unique)
      return object_to_python(in_->object(in_->read_object(tag, nullptr)), Copies::plain);
    if (tag.form != PointerTag::Form::definition) detail::fail(*in_, abi::Fault::bad_value);
    const SchemaNode& pointee = in_->schema_of(in_->row(tag.number), nullptr);
    const bool is_class = pointee.kind == Kind::structure || pointee.kind == Kind::cereal;
    return is_class ? read_class(tag.number) : read(pointee, depth + 1);
  }

  py::object read_fields(const SchemaNode& stored, int depth) {
    if (stored.fields.empty()) detail::take(*in_, 1);
    py::dict fields;
    for (const SchemaField& field : stored.fields)
      fields[to_text(field.name)] = read(*field.type, depth + 1);
    return fields;
  }

  py::object read_container(const SchemaNode& stored, int depth, bool is_key) {
    in_->skip_rules(stored);
    const bool is_fixed = stored.kind == Kind::array || stored.kind == Kind::tuple;
    const std::size_t count = !is_fixed                    ? detail::read_count(*in_)
                              : stored.kind == Kind::array ? stored.extent
                                                           : stored.parts.size();
    if (is_fixed && count == 0) detail::take(*in_, 1);
    const bool is_keyed = stored.kind == Kind::set || stored.kind == Kind::map;
    py::list items;
    for (std::size_t i = 0; i != count; ++i) {
      const py::object item =
          read(*stored.parts[stored.kind == Kind::tuple ? i : 0], depth + 1, is_key || is_keyed);
      items.append(stored.kind == Kind::map
                       ? py::make_tuple(item, read(*stored.parts[1], depth + 1, is_key))
                       : item);
    }
    if (stored.kind == Kind::tuple || is_key) return py::tuple(items);
    if (!is_keyed) return items;
    // Keys that repeat, or that Python cannot hash, stay in a list.
    auto* type = stored.kind == Kind::map ? &PyDict_Type : &PySet_Type;
    auto keyed = py::reinterpret_steal<py::object>(
        PyObject_CallOneArg(reinterpret_cast<PyObject*>(type), items.ptr()));
    PyErr_Clear();
    return keyed && py::len(keyed) == count ? keyed : py::object(items);
  }

  GraphReader* in_;
};

}  // namespace

py::object decode_cpp_root(GraphReader& graph) {
  SchemaReader reader(graph);
  const std::uint64_t row = detail::read_varint(graph);
  StoredType& stored = graph.row(row);
  const bool is_here = !stored.name.empty() && find_stored(stored.name, stored.module) != nullptr;
  py::object value =
      is_here ? reader.read_class(row) : reader.read(graph.schema_of(stored, nullptr));
  graph.finish();
  for (const Object& object : reader.owned) Settler().run(object.type->record, object.owner.get());
  return value;
}

}  // namespace ironpickle::python
