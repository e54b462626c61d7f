#include "bindings/native/classes/container_field.hpp"

#include <optional>
#include <unordered_map>

#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/container_edits.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/value/walk.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

const abi::TypeRecord& content_of(const Field& field) {
  const abi::TypeRecord& record = field.type();
  return record.kind == Kind::optional || record.kind == Kind::unique ? record.parts[0]() : record;
}

const abi::EditCalls* edit_calls_for(const Field& field) {
  const abi::Declaration& declaration = *field.owner->record->declaration;
  if (declaration.record_size <= offsetof(abi::Declaration, edits)) return nullptr;
  return declaration.edits[field.record - declaration.fields.begin()];
}

/// Whether Python takes two such keys as equal only if C++ does.
bool stays_distinct(const abi::TypeRecord& key) {
  if (key.kind == Kind::tuple || key.kind == Kind::array || key.kind == Kind::sequence) {
    return std::all_of(key.parts.begin(), key.parts.end(),
                       [](abi::RecordOf part) { return stays_distinct(part()); });
  }
  return key.kind <= Kind::string || key.kind == Kind::enumeration || key.kind == Kind::structure;
}

/// Each method takes the object that has the field. One that changes it converts its values first,
/// since that runs Python code, and may fail.
class ContainerField {
 public:
  explicit ContainerField(const Field& field) : field_(&field) {}

  const char* name() const { return field_->name(); }

  /// Valid while the half is, and no Python code changes the field.
  std::optional<Container> locate(Half& half) const {
    void* address = field_->locate(native_of(half).owner.get());
    if (field_->type().kind == Kind::unique) {
      address = pointee_of(field_->type(), address).owner.get();
    } else if (field_->type().kind == Kind::optional) {
      for_each_part(field_->type(), std::exchange(address, nullptr),
                    [&](const Part& part) { address = part.value; });
    }
    if (address == nullptr) return std::nullopt;
    return Container(content_of(*field_), address, edit_calls_for(*field_));
  }

  py::object read(py::handle owner) const {
    const Reading reading(*this, owner);
    return to_python(reading.container.record(), reading.container.address(), Copies::frozen);
  }

  std::size_t size(py::handle owner) const { return Reading(*this, owner).container.size(); }

  py::object item(py::handle owner, py::ssize_t index) const {
    const Reading reading(*this, owner);
    const auto length = static_cast<py::ssize_t>(reading.container.size());
    if (index < -length || index >= length) throw py::index_error("list index out of range");
    const auto place = static_cast<std::size_t>(index < 0 ? index + length : index);
    return element_to_python(reading.container, reading.container.at(place));
  }

  /// In the container's own order.
  py::list entries(py::handle owner) const {
    const Reading reading(*this, owner);
    py::list all;
    for (const Element& element : reading.container.elements())
      all.append(element_to_python(reading.container, element));
    return all;
  }

  /// A list of the entry that has this key, or an empty one. None if C++ cannot look for the key.
  py::object find(py::handle owner, py::handle key) const {
    Value converted;
    try {
      converted = from_python(content_of(*field_).parts[0](), key);
    } catch (const std::exception&) {
      if (!is_conversion_error()) throw;
      return py::none();
    }
    const Reading reading(*this, owner);
    if (!reading.container.can_search()) return py::none();
    py::list found;
    if (const Element element = reading.container.find(converted.get()); element[0] != nullptr)
      found.append(element_to_python(reading.container, element));
    return found;
  }

  /// Runs a function that reads and changes the field, with no other thread in between.
  py::object exclusively(py::handle owner, py::handle change) const {
    require_assignable(required_half(owner), *field_);
    const ExclusiveChange changing(required_half(owner));
    finish_read(required_half(owner), *field_);
    return change();
  }

  // The rest are for such a function.

  void splice(py::handle owner, std::size_t start, std::size_t stop, const py::list& values) const {
    const std::vector<Value> parts = parts_of(values);
    const Container container = require(owner);
    stop = std::min(stop, container.size());
    start = std::min(start, stop);
    container.splice(start, stop - start, parts);
  }

  /// Each source is the position of an element that stays, or a tuple of a new one.
  void rearrange(py::handle owner, const py::list& sources) const {
    py::list values;
    for (const py::handle source : sources) {
      if (py::isinstance<py::tuple>(source)) values.append(source[py::int_(0)]);
    }
    const std::vector<Value> parts = parts_of(values);
    const Container container = require(owner);
    const std::vector<Container::Source> added = container.sources_of(parts);
    std::vector<Container::Source> all;
    auto next = added.begin();
    for (const py::handle source : sources)
      all.push_back(py::isinstance<py::tuple>(source) ? *next++ : source.cast<std::size_t>());
    container.rearrange(all);
  }

  void put(py::handle owner, const py::list& entries) const {
    const std::vector<Value> parts = parts_of(entries);
    require(owner).put(parts);
  }

  /// For a key that `find` has found.
  void erase(py::handle owner, py::handle key) const {
    const Value converted = from_python(content_of(*field_).parts[0](), key);
    require(owner).erase(converted.get());
  }

 private:
  struct Reading {
    Reading(const ContainerField& field, py::handle owner)
        : object(native_of(required_half(owner))), container(field.require(owner)) {}

    RunningCall running;
    Object object;
    Container container;
  };

  Container require(py::handle owner) const {
    if (const std::optional<Container> found = locate(required_half(owner))) return *found;
    throw py::type_error("the C++ field no longer holds this container. Read the field again.");
  }

  std::vector<Value> parts_of(const py::list& values) const {
    std::vector<Value> parts;
    for (const py::handle value : values) add_element(parts, content_of(*field_), value);
    return parts;
  }

  static py::object element_to_python(const Container& container, const Element& element) {
    const abi::TypeRecord& record = container.record();
    py::object first = to_python(record.parts[0](), element[0],
                                 container.has_unique_keys() ? Copies::key : Copies::frozen);
    if (record.kind != Kind::map) return first;
    return py::make_tuple(first, to_python(record.parts[1](), element[1], Copies::frozen));
  }

  const Field* field_;
};

/// One Python object for each field.
py::handle python_field(const Field& field) {
  static auto& known = *new std::unordered_map<const Field*, py::handle>;
  if (const auto found = known.find(&field); found != known.end()) return found->second;
  const py::handle made = py::cast(ContainerField(field)).release();
  return known.emplace(&field, made).first->second;
}

bool has_unread() { return PyDict_Size(upcalls().unread.ptr()) != 0; }

}  // namespace

bool is_container(const Field& field) {
  const Kind kind = content_of(field).kind;
  return kind >= Kind::sequence && kind <= Kind::array;
}

py::object show_container(Half& half, const Field& field) {
  const std::optional<Container> container = ContainerField(field).locate(half);
  if (!container) return py::none();
  const abi::TypeRecord& record = container->record();
  PyTypeObject* type = !container->has_unique_keys() ? &PyList_Type
                       : record.kind == Kind::map    ? &PyDict_Type
                                                     : &PySet_Type;
  // Keys that Python takes as equal make it a list, and only a copy can show whether there are any.
  // A set of objects can do without that, as it only counts and iterates such a list.
  const bool has_objects = type == &PySet_Type && record.parts[0]().kind == Kind::shared &&
                           record.parts[0]().parts[0]().kind == Kind::structure;
  const bool is_certain = type == &PyList_Type || has_objects || stays_distinct(record.parts[0]());
  return upcalls().show_field(
      py::handle(reinterpret_cast<PyObject*>(type)), py::handle(half.self), python_field(field),
      is_certain ? py::none() : to_python(record, container->address(), Copies::frozen));
}

bool shows_container(py::handle value, Half& half, const Field& field) {
  return has_unread() &&
         upcalls().is_unchanged(value, py::handle(half.self), python_field(field)).cast<bool>();
}

void finish_read(Half& half, const Field& field) {
  if (has_unread()) upcalls().finish_reads(py::handle(half.self), python_field(field));
}

void bind_container_fields(py::module_& module) {
  py::class_<ContainerField>(module, "ContainerField", py::module_local())
      .def_property_readonly("name", &ContainerField::name)
      .def("read", &ContainerField::read)
      .def("size", &ContainerField::size)
      .def("item", &ContainerField::item)
      .def("entries", &ContainerField::entries)
      .def("find", &ContainerField::find)
      .def("exclusively", &ContainerField::exclusively)
      .def("splice", &ContainerField::splice)
      .def("rearrange", &ContainerField::rearrange)
      .def("put", &ContainerField::put)
      .def("erase", &ContainerField::erase);
}

}  // namespace ironpickle::python
