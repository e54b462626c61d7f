// What the library calls when it meets an object that Python has extended.
#include "core/value/guest.hpp"

#include "bindings/native/guest.hpp"
#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/python_members.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/pickling/load.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/graph/copy.hpp"
#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

py::object python_half(const void* object) {
  const Half* half = find_half(object);
  if (half == nullptr) {
    throw Error(
        "the Python half of this object has been freed, or is still being loaded. Keep a "
        "shared_ptr to it for as long as C++ calls it.");
  }
  return py::reinterpret_borrow<py::object>(half->self);
}

/// A class that is passed by reference is the caller's own object, if Python knows it, or a frozen
/// copy.
py::object argument_to_python(const abi::Parameter& parameter, void* value) {
  const abi::TypeRecord& record = parameter.type();
  if (parameter.passing == abi::Passing::value) return to_python(record, value);
  const TypeEntry* type = &entry_of(record);
  if (record.kind == Kind::structure && record.has(abi::flag::polymorphic)) {
    const auto* object =
        static_cast<const abi::Callable*>(value);  // Any polymorphic class has its vtable first.
    value = const_cast<void*>(dynamic_cast<const void*>(object));
    type = find_dynamic(typeid(*object)).type;
    if (type == nullptr)
      throw Error(
          "the argument of a Python callable is of a class that is not declared. Declare it with "
          "IRONPICKLE_TYPE.");
  }
  if (const Half* half = record.kind == Kind::structure ? find_half(value, type) : nullptr)
    return py::reinterpret_borrow<py::object>(half->self);
  return to_python(*type->record, value,
                   parameter.passing == abi::Passing::reference || record.kind == Kind::structure
                       ? Copies::frozen
                       : Copies::plain);
}

class PythonGuest final : public Guest {
 public:
  std::vector<Class> classes() override {
    const WithGil gil;
    std::vector<Class> all;
    for (const auto& [name, cls] : py::dict(upcalls().subclasses))
      all.push_back({name.cast<std::string>(), &type_of_class(cls)});
    return all;
  }

  Object create(const std::string& name, abi::List<abi::Argument> arguments) override {
    const WithGil gil;
    py::list args;
    for (const abi::Argument& argument : arguments) {
      args.append(*argument.type->cpp_type == typeid(std::nullptr_t)
                      ? py::none()
                      : to_python(*argument.type, argument.value));
    }
    const py::object cls = upcalls().subclasses.attr("get")(name);
    if (cls.is_none()) throw Error("the Python class " + name + " no longer exists.");
    const py::object made = cls(*args);
    finish_reads();
    Half* half = half_of(made);
    if (half == nullptr)
      throw Error("calling " + name + " gave a " + type_name(made) + ", which has no C++ half.");
    return native_of(*half);
  }

  void call(const void* object, const char* method, const abi::TypeRecord& function,
            void* const* arguments, void* result_memory) override {
    const WithGil gil;
    const CallFromCpp calling(object);
    try {
      call_python(object, method, function, arguments, result_memory);
    } catch (...) {
      finish_reads();  // C++ may catch this, and go on to change a field.
      throw;
    }
  }

  static void call_python(const void* object, const char* method, const abi::TypeRecord& function,
                          void* const* arguments, void* result_memory) {
    py::list args;
    for (std::size_t i = 0; i != function.parameters.size; ++i)
      args.append(argument_to_python(function.parameters[i], arguments[i]));
    const py::object self = python_half(object);
    const py::object result = self.attr(method)(*args);
    const abi::TypeRecord& result_type = function.parts[1]();
    if (result_memory == nullptr) return finish_reads();
    // A hook may return nothing, but an override that does so has forgotten its `return`.
    if (result.is_none() && result_type.kind == Kind::tensor && half_of(self)->object.extended)
      throw py::type_error(type_name(self) + "." + method + " returned None. Return an array.");
    if (result_type.kind == Kind::tensor && (PyTuple_Check(result.ptr()) || holds_arrays(result))) {
      throw py::type_error(
          (half_of(self)->object.extended ? type_name(self) + "." + method : "a Python callable") +
          " returned a " + type_name(result) +
          " of several values, and C++ takes one array. Return one, such as numpy.stack(values).");
    }
    const Value value = from_python(result_type, result);
    finish_reads();
    if (result_type.construct == nullptr)
      throw py::type_error(
          "a Python callable cannot return a C++ type that has no default constructor.");
    result_type.construct(result_memory);
    assign(result_type, result_memory, value.get());
  }

  std::string class_name(const void* object) override {
    const WithGil gil;
    const py::object self = python_half(object);
    if (half_of(self)->object.type == &guest_callable_type()) return "Python callable";
    return upcalls().subclass_name(py::type::handle_of(self)).cast<std::string>();
  }

  std::string state_of(const void* object, const TypeEntry& type) override {
    const WithGil gil;
    const Half* half = find_half(object, &type);
    return half != nullptr ? python_state_of(*half) : "";
  }

  Object load(const std::shared_ptr<const ArchiveFile>& file, std::string_view key,
              const LoadOptions& options) override {
    const WithGil gil;
    try {
      py::object value =
          upcalls().finish_load(begin_load(file, options), options.prefer_local_plugins);
      if (!key.empty()) value = value[py::str(key)];
      if (Half* half = half_of(value)) return native_of(*half);
      throw SchemaError("the file holds a " + type_name(value) +
                        ", which has no C++ half. Load an entry that has one.");
    } catch (const py::error_already_set& error) {
      throw_as_load_error(error);
    }
  }

  void add_members(MemberGraph& graph, MemberGraph::Node& node) override {
    const WithGil gil;
    add_python_members(graph, node, upcalls().members_of);
  }
};

}  // namespace

void become_guest() { set_guest(*new PythonGuest); }

}  // namespace ironpickle::python
