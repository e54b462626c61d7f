#include "bindings/native/classes/members.hpp"

#include <pybind11/stl.h>

#include "bindings/native/classes/container_field.hpp"
#include "bindings/native/classes/shapes.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/graph/evolution.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/number.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

/// Changing one while C++ reads it frees no memory.
bool is_number(const abi::TypeRecord& record) {
  return record.kind <= Kind::complex ||
         (record.kind >= Kind::enumeration && record.kind <= Kind::time_point);
}

struct FieldDescriptor {
  const abi::TypeRecord* owner;
  std::size_t index;

  /// The same field in the object's own class, which may come from another module.
  const Field& in(Half& half) const {
    for (const Field& field : native_of(half).type->fields) {
      const abi::TypeRecord& theirs = *field.owner->record;
      if (field.record == theirs.declaration->fields.begin() + index && same_type(theirs, *owner))
        return field;
    }
    throw py::type_error("this field belongs to " + entry_of(*owner).label() + ", and not to " +
                         type_name(half.self) + ".");
  }
};

py::object get_field(Half& half, const Field& field) {
  std::optional<RunningCall> running;
  if (!is_number(field.type())) running.emplace();
  const Object object = native_of(half);
  const abi::TypeRecord& record = field.type();
  void* address = field.locate(object.owner.get());
  const TypeEntry* held = is_class(record)              ? &entry_of(record)
                          : record.kind == Kind::unique ? pointee_of(record, address).type
                                                        : nullptr;
  if (held != nullptr && is_class(*held->record) && !has_bound_layout(class_of(*held)))
    return view_of(half, field, *held);
  if (record.kind == Kind::adapted && !half.frozen && !field.record->is_const) {
    if (py::object array = lend_value(half, record, address)) return array;
  }

  return is_container(field) ? show_container(half, field)
                             : to_python(record, address, Copies::frozen);
}

/// A view keeps the value that it showed, as a Python name does when an attribute is rebound.
void detach_views(Half& half, const Field& field) {
  for (Half* view : std::vector(half.views)) {
    const bool stale = field.type().kind == Kind::unique &&
                       pointee_of(field.type(), field.locate(native_of(half).owner.get())).type !=
                           view->object.type;
    if (view->field != &field || stale) continue;
    Object copy = copy_of(*view->object.type, native_of(*view).owner.get());
    std::erase(half.views, view);
    view->parent = py::object();
    view->attach(std::move(copy));
  }
}

/// The descriptors of the fields that the class itself declares.
py::dict fields_of(const Type& type) {
  py::dict fields;
  const abi::TypeRecord& record = *type.entry().record;
  if (record.declaration == nullptr || record.has(abi::flag::builtin)) return fields;
  for (std::size_t i = 0; i != record.declaration->fields.size; ++i)
    fields[record.declaration->fields[i].name] = FieldDescriptor{&record, i};
  return fields;
}

py::list enumerators_of(const Type& type) {
  py::list members;
  const abi::TypeRecord& record = *type.entry().record;
  for (const abi::Enumerator& enumerator : record.declaration->enumerators) {
    const bool negative = enumerator_number(record.parts[0](), enumerator.value) < 0;
    members.append(py::make_tuple(enumerator.name,
                                  negative ? py::int_(static_cast<std::int64_t>(enumerator.value))
                                           : py::int_(enumerator.value)));
  }
  return members;
}

}  // namespace

std::shared_ptr<void> receiver(py::handle self, const abi::TypeRecord& base, bool changes_it) {
  OpenLoad::finish_all();
  Half& half = required_half(self);
  const Object object = changes_it ? mutable_native_of(half) : native_of(half);
  void* address = upcast(*object.type->record, object.owner.get(), base);
  if (address == nullptr) throw py::type_error(explain_not_a(*object.type->record, base) + ".");
  return {object.owner, address};
}

void set_field(Half& half, const Field& field, py::handle value, Seen seen) {
  require_assignable(half, field);
  if (is_container(field) && shows_container(value, half, field)) return;
  Value model;  // A copy, since the conversion runs Python code, which may move the field.
  if (rule_calls(field.type()) != nullptr)
    model = blank_like(field.type(), field.locate(native_of(half).owner.get()));
  const Value converted = from_python(field.value_type(), value, false, model.get());
  std::optional<ExclusiveChange> changing;
  if (seen == Seen::by_anybody && !is_number(field.type())) changing.emplace(half);
  if (is_container(field)) finish_read(half, field);
  if (field.is_property()) finish_reads();  // A setter may change any member.
  const Object object = mutable_native_of(half);
  const auto is_own_view = [&](const Half* view) {
    return view->self == value.ptr() && view->field == &field;
  };
  if (std::any_of(half.views.begin(), half.views.end(), is_own_view)) return;
  detach_views(half, field);
  try {
    assign(field, object.owner.get(), converted.get());
  } catch (const Mismatch& mismatch) {
    throw py::value_error(std::string(mismatch.what()) + ".");
  }
  if (changing && field.type().kind == Kind::adapted && !field.is_property())
    detach_arrays(half, field.locate(object.owner.get()), value);
}

void bind_members(py::module_& module) {
  py::class_<FieldDescriptor>(module, "Field", py::module_local())
      .def(
          "__get__",
          [](const py::object& descriptor, py::handle self, py::handle /*cls*/) {
            if (self.is_none()) return descriptor;
            Half& half = required_half(self);
            return get_field(half, descriptor.cast<const FieldDescriptor&>().in(half));
          },
          py::arg("instance"), py::arg("owner") = py::none())
      .def("__set__",
           [](const FieldDescriptor& descriptor, py::handle self, py::handle value) {
             Half& half = required_half(self);
             set_field(half, descriptor.in(half), value);
           })
      .def_property_readonly(
          "shape",
          [](const FieldDescriptor& descriptor) {
            return shape_of(descriptor.owner->declaration->fields[descriptor.index].type());
          })
      .def_property_readonly(
          "is_const",
          [](const FieldDescriptor& descriptor) {
            return descriptor.owner->declaration->fields[descriptor.index].is_const;
          })
      .def("__delete__", [](const FieldDescriptor& /*descriptor*/, py::handle /*self*/) {
        throw py::attribute_error("a C++ field cannot be deleted. Assign to it instead.");
      });

  bind_container_fields(module);
  module.def("fields_of", fields_of);
  module.def("enumerators_of", enumerators_of);
  module.def("is_native", [](py::handle self) { return half_of(self) != nullptr; });
  module.def("owns_native", [](py::handle self) {
    const Half* half = half_of(self);
    return half != nullptr && (half->object.owner || generated_half(self) != nullptr);
  });
  module.def("is_built",
             [](py::handle self) { return required_half(self).object.type != nullptr; });
  module.def("has_python_half", [](py::handle self) {
    // Attributes can arrive without passing our __setattr__.
    return required_half(self).pinned || attributes_of(self);
  });
  module.def("lender_of", lender_of);
  module.def("instantiate", instantiate);
  module.def("keep_python_half", [](py::handle self) {
    Half& half = required_half(self);
    if (half.is_dependent()) {
      throw py::attribute_error(
          "this " + type_name(self) +
          " is part of another C++ object, so it cannot keep Python attributes.");
    }
    half.pin();
  });
}

}  // namespace ironpickle::python
