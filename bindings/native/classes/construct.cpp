// The `__init__` of generated classes, which builds the native half.
#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/members.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/arguments.hpp"
#include "bindings/native/values/convert.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

/// A class that declares no constructor takes its fields, as a dataclass does.
void initialise_fields(Half& half, const py::tuple& args, const py::dict& keywords) {
  std::vector<const Field*> fields;
  for (const Field& field : native_of(half).type->fields) {
    if (!field.owner->record->has(abi::flag::builtin)) fields.push_back(&field);
  }
  if (args.size() > fields.size())
    throw py::type_error(type_name(half.self) + "() takes at most " +
                         std::to_string(fields.size()) + " arguments.");
  for (std::size_t i = 0; i != args.size(); ++i)
    set_field(half, *fields[i], args[i], Seen::by_nobody);
  for (const auto& [key, value] : keywords) {
    const auto name = key.cast<std::string>();
    const auto field = std::find_if(fields.begin() + std::ssize(args), fields.end(),
                                    [&](auto* one) { return one->name() == name; });
    if (field == fields.end())
      throw py::type_error(type_name(half.self) + "() got an unexpected or repeated argument '" +
                           name + "'.");
    set_field(half, **field, value, Seen::by_nobody);
  }
}

void require_unbuilt(const Half& half) {
  if (half.object.type != nullptr) {
    throw py::type_error("this " + type_name(half.self) +
                         " is built already, by a load or by an earlier use. Call "
                         "super().__init__() once, before using its C++ fields or methods.");
  }
}

void initialise(Half& half, const py::tuple& args, const py::dict& keywords) {
  require_unbuilt(half);
  half.was_called = true;
  const py::handle cls = py::type::handle_of(half.self);
  const TypeEntry& type = type_of_class(cls);
  const std::vector<const abi::ConstructorRecord*> constructors = constructors_of(type);
  if (constructors.empty() || (constructors.size() == 1 && constructors[0]->parameters.size == 0)) {
    return initialise_fields(half, args, keywords);
  }
  std::vector<abi::List<abi::Parameter>> overloads;
  overloads.reserve(constructors.size());
  for (const abi::ConstructorRecord* constructor : constructors)
    overloads.push_back(constructor->parameters);
  const py::tuple names(py::reinterpret_borrow<py::object>(keywords));
  const py::tuple values = args + py::tuple(keywords.attr("values")());
  const Arguments arguments(Py_TYPE(half.self)->tp_name, *type.record, overloads,
                            {PySequence_Fast_ITEMS(values.ptr()), args.size(), names.ptr()});
  const abi::ConstructorRecord& constructor = *constructors[arguments.overload()];
  const bool extended = needs_extension(cls);
  Object object;
  const auto build = [&] {
    object = construct(type, constructor, arguments.addresses(), extended);
  };
  // One that is given objects may wait for a thread that calls their overrides.
  if (std::ranges::any_of(constructor.parameters, [](const abi::Parameter& parameter) {
        return is_class(parameter.type()) || !parameter.type().has(abi::flag::pointer_free);
      })) {
    RunningCall().run(build);
    require_unbuilt(half);
  } else {
    finish_reads();
    build();
  }
  attach_built(half, std::move(object));
  arguments.keep_alive_in(half, true);
  arguments.give_back();
}

}  // namespace

int initialise_instance(PyObject* self, PyObject* args, PyObject* keywords) {
  return in_slot(-1, [&] {
    initialise(required_half(self), py::reinterpret_borrow<py::tuple>(args),
               keywords != nullptr ? py::reinterpret_borrow<py::dict>(keywords) : py::dict());
    return 0;
  });
}

}  // namespace ironpickle::python
