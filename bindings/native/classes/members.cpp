#include "bindings/native/classes/members.hpp"

#include <pybind11/stl.h>

#include "bindings/native/classes/container_field.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/arguments.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/core/function.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

bool is_class(const abi::TypeRecord& record) {
  return record.kind == Kind::structure || record.kind == Kind::cereal;
}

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
  if (held != nullptr && is_class(*held->record) && !is_bound(*held))
    return view_of(half, field, *held);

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

py::object call_native(const RunningCall& running, const abi::TypeRecord& result_type,
                       Copies copies, const std::function<void(void*)>& call) {
  if (result_type.kind == Kind::none && result_type.size != 0)
    return to_python(result_type, nullptr);
  Value result = result_type.size != 0 ? Value(result_type) : Value();
  running.run([&] { call(result.get()); });
  if (result.get() == nullptr) return py::none();
  result.mark_constructed();
  if (!is_class(result_type)) return to_python(result_type, result.get(), copies);
  py::object object = wrap({std::move(result).share(), &entry_of(result_type)});
  half_of(object)->frozen = copies == Copies::frozen;
  return object;
}

struct Method {
  const abi::TypeRecord* owner;
  std::string name;
  std::vector<const abi::MethodRecord*> overloads;

  py::object operator()(py::handle self, const py::args& args, const py::kwargs& keywords) const {
    std::vector<abi::List<abi::Parameter>> parameters;
    parameters.reserve(overloads.size());
    for (const abi::MethodRecord* overload : overloads) parameters.push_back(overload->parameters);
    const RunningCall running;
    const Arguments arguments(name, parameters, args, keywords);
    const abi::MethodRecord& method = *overloads[arguments.overload];
    const std::shared_ptr<void> object = receiver(self, *owner, !method.is_const);
    return call_native(
        running, method.result(), method.returns_reference ? Copies::frozen : Copies::plain,
        [&](void* result) { method.call(object.get(), arguments.addresses.data(), result); });
  }
};

py::object call_closure(py::handle self, const py::args& args) {
  const RunningCall running;
  const Object object = native_of(required_half(self));
  if (object.type->naming != abi::Naming::closure)
    throw py::type_error("this " + type_name(self) + " is not a closure.");
  const auto* closure = static_cast<const abi::Callable*>(object.owner.get());
  const abi::TypeRecord& function = *closure->function_type();
  const Arguments arguments("closure", {&function.parameters, 1}, args, py::dict());
  return call_native(running, function.parts[1](), Copies::plain, [&](void* result) {
    closure->call(function, arguments.addresses.data(), result);
  });
}

/// The descriptors of the fields that the class itself declares, and its methods with their docs.
py::tuple members_of(const Type& type) {
  py::dict fields;
  py::dict methods;
  const abi::TypeRecord& record = *type.entry().record;
  if (record.declaration == nullptr || record.has(abi::flag::builtin))
    return py::make_tuple(fields, methods);
  for (std::size_t i = 0; i != record.declaration->fields.size; ++i)
    fields[record.declaration->fields[i].name] = FieldDescriptor{&record, i};

  std::map<std::string, Method> by_name;
  for (const abi::MethodRecord& method : record.declaration->methods) {
    by_name.try_emplace(method.name, Method{&record, method.name, {}})
        .first->second.overloads.push_back(&method);
  }
  for (const auto& [name, method] : by_name) {
    std::string doc;
    for (const abi::MethodRecord* overload : method.overloads)
      doc += name + describe(overload->parameters) + "\n";
    methods[name.c_str()] = py::make_tuple(py::cpp_function(method), doc);
  }
  return py::make_tuple(fields, methods);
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

std::vector<std::string> signatures_of(const Type& type) {
  std::vector<std::string> signatures;
  for (const abi::ConstructorRecord* constructor : constructors_of(type.entry()))
    signatures.push_back(describe(constructor->parameters));
  return signatures;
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
  const Value converted = from_python(field.type(), value, false, model.get());
  std::optional<ExclusiveChange> changing;
  if (seen == Seen::by_anybody && !is_number(field.type())) changing.emplace(half);
  if (is_container(field)) finish_read(half, field);
  const Object object = mutable_native_of(half);
  const auto is_own_view = [&](const Half* view) {
    return view->self == value.ptr() && view->field == &field;
  };
  if (std::any_of(half.views.begin(), half.views.end(), is_own_view)) return;
  detach_views(half, field);
  assign(field.type(), field.locate(object.owner.get()), converted.get());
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
      .def("__delete__", [](const FieldDescriptor& /*descriptor*/, py::handle /*self*/) {
        throw py::attribute_error("a C++ field cannot be deleted. Assign to it instead.");
      });

  bind_container_fields(module);
  module.def("members_of", members_of);
  module.def("enumerators_of", enumerators_of);
  module.def("signatures_of", signatures_of);
  module.def("call_closure", call_closure);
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
  module.def("instantiate", instantiate);
  module.def("keep_python_half", [](py::handle self) {
    Half& half = required_half(self);
    if (half.parent || half.frozen) {
      throw py::attribute_error(
          "this " + type_name(self) +
          " is part of another C++ object, so it cannot keep Python attributes.");
    }
    half.pin();
  });
}

}  // namespace ironpickle::python
