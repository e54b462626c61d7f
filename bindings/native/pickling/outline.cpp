// What `fingerprint` needs to know of a native object: its own fields, as nested Python values.
//
// A stored graph would not do. It has the digests of plugins, which a comment changes, and it lists
// the members of a hash table, or of a set of pointers, in an order that differs from run to run.
// So a value is taken apart as far as such containers reach, and the graph writer writes each part
// that has none. A shared object is not entered: its Python half stands for it.
#include <pybind11/stl.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/loans.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/system/stack.hpp"
#include "core/value/form.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/type.hpp"
#include "plugins/package.hpp"
#include "reflect/cast.hpp"
#include "reflect/image.hpp"

namespace ironpickle::python {
namespace {

/// Whether hashes or addresses decide its order. Only the name tells that: another library's map
/// may keep the order of insertion, which is then a part of its value.
bool has_arbitrary_order(const abi::TypeRecord& record) {
  if ((record.kind != abi::Kind::set && record.kind != abi::Kind::map) || record.rules != nullptr)
    return false;
  std::string name = demangle(*record.cpp_type);
  name.resize(std::min(name.find('<'), name.size()));
  if (name == "std::set" || name == "std::multiset" || name == "std::map")
    return !record.parts[0]().has(abi::flag::pointer_free);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  return ((name.starts_with("std::") || name.starts_with("boost::")) && has("::unordered_")) ||
         (name.starts_with("absl::") && (has("::flat_hash_") || has("::node_hash_")));
}

/// How a value is read.
enum class Reading : std::uint8_t { whole, in_parts, in_any_order };

/// Whether such a container may be in it, or behind one of its unique pointers.
bool may_hold_arbitrary_order(const abi::TypeRecord& root) {
  std::vector<const abi::TypeRecord*> waiting{&root};
  std::unordered_set<const abi::TypeRecord*> seen;
  while (!waiting.empty()) {
    const abi::TypeRecord& record = *waiting.back();
    waiting.pop_back();
    const bool is_unique = record.kind == abi::Kind::unique;
    if (!seen.insert(&record).second || record.kind == abi::Kind::cereal ||
        record.rules != nullptr || (record.pointer != nullptr && !is_unique))
      continue;
    if (has_arbitrary_order(record) || (is_unique && record.parts[0]().has(abi::flag::polymorphic)))
      return true;
    if (record.kind == abi::Kind::structure) {
      for (const Field& field : entry_of(record).fields) waiting.push_back(&field.type());
    } else {
      for (const abi::RecordOf part : record.parts) waiting.push_back(&part());
    }
  }
  return false;
}

/// The GIL guards the table.
Reading reading_of(const abi::TypeRecord& record) {
  static auto& known = *new std::unordered_map<const abi::TypeRecord*, Reading>;
  if (const auto found = known.find(&record); found != known.end()) return found->second;
  if (has_arbitrary_order(record)) return known[&record] = Reading::in_any_order;
  return known[&record] = may_hold_arbitrary_order(record) ? Reading::in_parts : Reading::whole;
}

/// Its bytes, with the types, the objects and the tensors that they refer to, if there are any.
py::object written_whole(const abi::TypeRecord& record, const void* value) {
  std::vector<Object> pointees;
  GraphWriter graph;
  graph.externals = &pointees;
  graph.write_root(record, value);
  py::bytes bytes(reinterpret_cast<const char*>(graph.data()), graph.size());
  py::list more;
  for (const UsedType& used : graph.types) {
    if (used.named) more.append(Type(used.type));
  }
  for (const Object& pointee : pointees) more.append(wrap(pointee));
  for (const Tensor& tensor : graph.tensors.tensors()) more.append(to_array(tensor));
  if (more.empty()) return bytes;
  return py::make_tuple(bytes, py::tuple(more));
}

/// `unordered` marks a list of members whose order means nothing.
py::object outline_of_value(const abi::TypeRecord& record, void* value, py::handle unordered) {
  const Reading reading = reading_of(record);
  if (reading == Reading::whole) return written_whole(record, value);
  py::list parts;
  const auto add = [&](const abi::TypeRecord& type, void* part) {
    with_enough_stack([&] { parts.append(outline_of_value(type, part, unordered)); });
  };
  if (record.kind == abi::Kind::adapted) {
    const LiveForm form(record, value);
    if (form.is_copy()) return written_whole(record, value);  // Its tensors would not outlive it.
    add(*form.record, form.value.get());
  } else if (record.kind == abi::Kind::unique) {
    if (const Object pointee = pointee_of(record, value); pointee.type != nullptr) {
      parts.append(Type(pointee.type));
      add(*pointee.type->record, pointee.owner.get());
    }
  } else if (record.kind == abi::Kind::structure) {
    for (const Field& field : entry_of(record).fields) add(field.type(), field.locate(value));
  } else {
    auto report = [&](std::size_t which, void* part) {
      if (record.kind == abi::Kind::variant) parts.append(which);
      add(record.parts[which](), part);
    };
    record.visit(value, abi::Callback<std::size_t, void*>::to(report));
  }
  if (reading == Reading::in_parts) return py::tuple(parts);
  if (record.kind == abi::Kind::set) return unordered(parts);
  py::list pairs;
  for (std::size_t i = 0; i != parts.size(); i += 2)
    pairs.append(py::make_tuple(parts[i], parts[i + 1]));
  return unordered(pairs);
}

/// The type of its C++ object, and that object's fields.
py::tuple outline_of_object(py::handle self, py::handle unordered) {
  const Object object = native_of(required_half(self));
  const abi::TypeRecord& record = *object.type->record;
  flush_loans();
  // This also refuses what a save would.
  py::object fields = written_whole(record, object.owner.get());
  if (reading_of(record) != Reading::whole)
    fields = outline_of_value(record, object.owner.get(), unordered);
  return py::make_tuple(Type(object.type), fields);
}

/// Each library's link name, subfolder and file.
py::list libraries_in_package(std::string_view package) {
  py::list libraries;
  for (const Package::Library& one : Package::parse(package).libraries) {
    libraries.append(
        py::make_tuple(py::bytes(one.name), py::bytes(one.subfolder), py::bytes(one.bytes)));
  }
  return libraries;
}

}  // namespace

void bind_outline(py::module_& module) {
  module.def("outline_of", outline_of_object);
  module.def("libraries_in", libraries_in_package);
  module.def("file_of",
             [](const Type& type) { return py::bytes(image_path(type.entry().record)); });
}

}  // namespace ironpickle::python
