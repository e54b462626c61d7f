// The registry's types, as Python sees them.
#include "reflect/registry.hpp"

#include <pybind11/operators.h>
#include <pybind11/stl.h>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/half.hpp"
#include "ironpickle/core/free_function.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "reflect/cast.hpp"
#include "reflect/guest_types.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::python {
namespace {

const abi::TypeRecord& record_in(const Type& type) { return *type.entry().record; }

std::optional<Plugin> plugin_of(const Type& type) {
  const Module* module = type.entry().module;
  return module != nullptr ? std::optional(Plugin(*module)) : std::nullopt;
}

Type stored_type(const std::optional<Plugin>& plugin, const std::string& name) {
  const TypeEntry* entry = find_stored(name, plugin ? &plugin->module() : nullptr);
  if (entry == nullptr) {
    throw SchemaError(
        "the type " + quote(name) +
        (plugin ? " is not in the plugin " + quote(plugin->name()) : " is not registered here") +
        ". Import the module, or load the plugin, that declares it." + static_library_hint);
  }
  return Type(entry);
}

/// The classes that stand for a plugin's free functions.
std::vector<Type> functions_of(const Plugin& plugin) {
  std::vector<Type> found;
  for (const TypeEntry* entry : plugin.module().scope.types) {
    if (entry->name.starts_with(IRONPICKLE_DETAIL_FUNCTION_PREFIX)) found.emplace_back(entry);
  }
  return found;
}

bool is_layer_type(const abi::TypeRecord& record) {
  return is_a(record, *find_stored("ironpickle.Layer", nullptr)->record);
}

/// Each declared virtual's name, and whether it is pure.
std::map<std::string, bool> virtuals_of(const Type& type) {
  const abi::TypeRecord& record = record_in(type);
  std::map<std::string, bool> found;
  for (const abi::VirtualRecord& one : calls_of(record).virtuals) found[one.name] |= one.is_pure;
  if (is_layer_type(record)) found.emplace("forward", record.has(abi::flag::abstract));
  if (calls_of(record).backward != nullptr) found.emplace("backward", false);
  return found;
}

PyObject* list_types(PyObject* /*module*/, PyObject* /*unused*/) {
  return in_slot<PyObject*>(nullptr, [] { return py::cast(types()).release().ptr(); });
}

}  // namespace

void bind_types(py::module_& module) {
  py::class_<Type>(module, "Type", "A class in the registry.", py::module_local())
      .def_property_readonly("name", &Type::name)
      .def_property_readonly("origin", &Type::origin)
      .def_property_readonly("bases", &Type::bases)
      .def_property_readonly("fields", &Type::fields)
      .def(py::self == py::self)  // NOLINT(misc-redundant-expression)
      .def("__hash__",
           [](const Type& type) { return reinterpret_cast<std::uintptr_t>(&type.entry()); })
      .def("__repr__", [](const Type& type) {
        return printable("<Type " + type.name() + " from " + type.origin() + ">");
      });

  // It is public, and pickle cannot refer to a function of pybind11 2.
  module.attr("types") = as_builtin(
      "types", list_types, METH_NOARGS,
      "Every declared type in the process: the host's, each plugin's, and Python's subclasses.",
      module);
  module.def("stored_type", stored_type);
  module.def("plugin_of", plugin_of);
  module.def("canonical", [](const Type& type) { return Type(&canonical(type.entry())); });
  module.def("subclass_type", [](const std::string& name, const Type& base) {
    return Type(&guest_entry({name, &base.entry()}));
  });
  module.def("bound_class", [](const Type& type) {
    return is_bound(type.entry()) ? bound_class(type.entry()) : py::none();
  });
  module.def("functions_of", functions_of);
  module.def("virtuals_of", virtuals_of);
  module.def("class_changed", [](const py::type& cls) {
    PyType_Modified(reinterpret_cast<PyTypeObject*>(cls.ptr()));
  });
  module.def("traits_of", [](const Type& type) {
    const abi::TypeRecord& record = record_in(type);
    py::set traits;
    if (record.kind == abi::Kind::enumeration && record.declaration != nullptr) traits.add("enum");
    if (record.has(abi::flag::abstract)) traits.add("abstract");
    if (record.has(abi::flag::found)) traits.add("found");
    if (record.has(abi::flag::sealed)) traits.add("sealed");
    if (record.declaration != nullptr && record.declaration->extended_type != nullptr)
      traits.add("extensible");
    if (type.entry().naming == abi::Naming::closure) traits.add("closure");
    if (is_listed(type.entry())) traits.add("listed");
    if (is_layer_type(record)) traits.add("layer");
    return traits;
  });
}

}  // namespace ironpickle::python
