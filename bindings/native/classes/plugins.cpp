// Plugins and packages, as Python sees them.
#include <pybind11/operators.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/interpreter/gil.hpp"
#include "core/message/carried_code.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/cache.hpp"
#include "plugins/loader.hpp"
#include "plugins/packer.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle::python {
namespace {

std::vector<Plugin> dependencies_of(const Plugin& plugin) {
  std::vector<Plugin> dependencies;
  for (const Module* module : plugin.module().dependencies) dependencies.emplace_back(*module);
  return dependencies;
}

py::bytes joined_package(const Plugin& plugin) {
  std::string package;
  for (const std::string_view piece : package_of(plugin.module())) package += piece;
  return {package};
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

void bind_plugins(py::module_& module) {
  py::class_<Plugin>(module, "Plugin", py::module_local())
      .def_property_readonly("name", &Plugin::name)
      .def(py::self == py::self)  // NOLINT(misc-redundant-expression)
      .def_property_readonly("digest", &Plugin::digest)
      .def_property_readonly("libraries", &Plugin::libraries)
      .def_property_readonly("types", &Plugin::types)
      .def_property_readonly("dependencies", dependencies_of)
      .def_property_readonly("package", joined_package);

  module.def("load_plugin",
             [](const std::filesystem::path& path, bool by_value, std::vector<std::string> carry,
                std::vector<std::string> leave, std::vector<std::string> share) {
               return load_plugin(path, {.by_value = by_value,
                                         .carry = std::move(carry),
                                         .leave = std::move(leave),
                                         .share = std::move(share)});
             });
  module.def("admit_plugin", admit_plugin);
  module.def("pack_extension", pack_extension);
  module.def("load_extension", load_extension);
  module.def("cache_folder", cache_folder);
}

}  // namespace ironpickle::python
