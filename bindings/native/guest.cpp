// What the library calls when it meets an object that Python has extended.
#include "core/value/guest.hpp"

#include "bindings/native/classes/layer_calls.hpp"
#include "bindings/native/guest.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/python_members.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/pickling/load.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/python_calls.hpp"
#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/type.hpp"

namespace ironpickle::python {
namespace {

class PythonGuest final : public Guest {
 public:
  std::vector<Class> classes() override {
    const WithGil gil;
    std::vector<Class> all;
    for (const auto& [name, cls] :
         py::dict(py::reinterpret_borrow<py::object>(upcalls().subclasses.ptr())))
      all.push_back({name.cast<std::string>(), &type_of_class(cls)});
    return all;
  }

  Object create(const std::string& name, abi::List<abi::Given> arguments) override {
    const WithGil gil;
    py::list args;
    for (const abi::Given& argument : arguments) {
      args.append(*argument.type->cpp_type == typeid(std::nullptr_t)
                      ? py::none()
                      : to_python(*argument.type, argument.value));
    }
    const py::object cls = py::handle(upcalls().subclasses).attr("get")(name);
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
    call_callable(object, method, function, arguments, result_memory);
  }

  abi::Outcome call_override(const abi::OverrideCall& call) override {
    const WithGil gil;
    return call_if_overridden(call);
  }

  void report_later(const std::exception_ptr& error) noexcept override try {
    const WithGil gil;
    raise_later(error);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): Python has shut down.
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

  GuestLayers& layers() override { return python_layers(); }
};

}  // namespace

void become_guest() { set_guest(*new PythonGuest); }

}  // namespace ironpickle::python
