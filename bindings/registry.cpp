#include "bindings/registry.hpp"

#include <pybind11/operators.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "bindings/bound_class.hpp"
#include "bindings/half.hpp"
#include "core/carried_code.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/cache.hpp"
#include "plugins/loader.hpp"
#include "plugins/packer.hpp"
#include "reflect/byte_string.hpp"
#include "reflect/cast.hpp"
#include "reflect/guest_types.hpp"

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
        ". Import the module, or load the plugin, that declares it.");
  }
  return Type(entry);
}

std::vector<Plugin> dependencies_of(const Plugin& plugin) {
  std::vector<Plugin> dependencies;
  for (const Module* module : plugin.module().dependencies) dependencies.emplace_back(*module);
  return dependencies;
}

Plugin admit_plugin(std::string_view name, std::string_view digest, std::string_view package,
                    bool prefer_local) {
  const CarriedCode code{name, digest, package};
  return Plugin(
      *admit({&code, 1}, {.trust = Trust::all(), .prefer_local_plugins = prefer_local})[0]);
}

/// The digest and the package of an extension module's file, with its private libraries.
py::tuple pack_extension(const std::filesystem::path& path) {
  const std::vector<Packed> packed = pack({path.string(), {}, {}});
  if (packed.size() != 1)
    throw SaveError("cannot carry " + path.string() +
                    ", because it links a plugin. Install it on the worker.");
  return py::make_tuple(packed[0].digest, py::bytes(packed[0].bytes));
}

/// Loads the libraries, and returns the path that Python must import the module from.
std::filesystem::path load_extension(const std::string& name, const std::string& digest,
                                     std::string package) {
  if (digest_of(package) != digest)
    throw_corrupt("the module " + quote(name) + " does not match its digest");
  check_package(package, "the module " + quote(name), PackageKind::extension);
  return load_package(std::move(package), digest, name, PackageKind::extension).main_path;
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
        return "<Type " + type.name() + " from " + type.origin() + ">";
      });

  module.def(
      "types", types,
      "Every declared type in the process: the host's, each plugin's, and Python's subclasses.");
  module.def("stored_type", stored_type);
  module.def("plugin_of", plugin_of);
  module.def("canonical", [](const Type& type) { return Type(&canonical(type.entry())); });
  module.def("subclass_type", [](const std::string& name, const Type& base) {
    return Type(&guest_entry({name, &base.entry()}));
  });
  module.def("bound_class", [](const Type& type) {
    return is_bound(type.entry()) ? bound_class(type.entry()) : py::none();
  });
  module.def("traits_of", [](const Type& type) {
    const abi::TypeRecord& record = record_in(type);
    py::set traits;
    if (record.kind == abi::Kind::enumeration && record.declaration != nullptr) traits.add("enum");
    if (record.has(abi::flag::abstract)) traits.add("abstract");
    if (record.has(abi::flag::sealed)) traits.add("sealed");
    if (record.declaration != nullptr && record.declaration->extended_type != nullptr)
      traits.add("extensible");
    if (type.entry().naming == abi::Naming::closure) traits.add("closure");
    if (is_listed(type.entry())) traits.add("listed");
    if (is_a(record, *find_stored("ironpickle.Layer", nullptr)->record)) traits.add("layer");
    return traits;
  });
}

void bind_plugins(py::module_& module) {
  py::class_<Plugin>(module, "Plugin", py::module_local())
      .def_property_readonly("name", &Plugin::name)
      .def(py::self == py::self)  // NOLINT(misc-redundant-expression)
      .def_property_readonly("digest", &Plugin::digest)
      .def_property_readonly("libraries", &Plugin::libraries)
      .def_property_readonly("types", &Plugin::types)
      .def_property_readonly("dependencies", dependencies_of)
      .def_property_readonly(
          "package", [](const Plugin& plugin) { return py::bytes(package_of(plugin.module())); });

  module.def("load_plugin", [](const std::filesystem::path& path, bool by_value,
                               std::vector<std::string> carry, std::vector<std::string> leave) {
    return load_plugin(
        path, {.by_value = by_value, .carry = std::move(carry), .leave = std::move(leave)});
  });
  module.def("admit_plugin", admit_plugin);
  module.def("pack_extension", pack_extension);
  module.def("load_extension", load_extension);
  module.def("cache_folder", cache_folder);
}

}  // namespace ironpickle::python
