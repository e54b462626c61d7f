// Plugins and packages, as Python sees them.
#include <pybind11/functional.h>
#include <pybind11/operators.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <algorithm>
#include <set>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/interpreter/gil.hpp"
#include "core/message/carried_code.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/cache.hpp"
#include "plugins/loader.hpp"
#include "plugins/packer.hpp"
#include "plugins/search.hpp"
#include "reflect/text/byte_string.hpp"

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

/// Of its main library.
py::bytes section_of(const Plugin& plugin, std::string_view name) {
  const auto& package = static_cast<const LoadedPackage&>(plugin.module());
  return ElfFile(package.kept.contents().libraries[0].bytes, plugin.name()).section(name);
}

Plugin admit_plugin(std::string_view name, std::string_view digest, std::string_view package,
                    bool prefer_local) {
  const CarriedCode code{name, digest, package};
  return Plugin(
      *admit({&code, 1}, {.trust = Trust::all(), .prefer_local_plugins = prefer_local})[0]);
}

/// The digest and the package of a library that is no plugin, with its private libraries.
py::tuple pack_library(const std::filesystem::path& path, const Stays& stays) {
  const std::vector<Packed> packed = pack({path.string(), {}, {}}, Cpus::each, stays);
  if (packed.size() != 1)
    throw SaveError("cannot carry " + path.string() +
                    ", because it links a plugin. Install it on the worker.");
  return py::make_tuple(packed[0].digest, py::bytes(packed[0].bytes));
}

/// Loads such a package, and returns the path of its main library.
std::filesystem::path load_library(const std::string& name, const std::string& digest,
                                   std::string package) {
  if (digest_of(package) != digest)
    throw_corrupt("the library " + quote(name) + " does not match its digest");
  check_package(package, "the library " + quote(name), PackageKind::foreign);
  return load_package(std::move(package), digest, name, PackageKind::foreign).main_path;
}

std::optional<std::filesystem::path> file_of_loaded(const std::filesystem::path& name) {
  const std::string file = running_file(name);
  return file.empty() ? std::nullopt : std::optional<std::filesystem::path>(file);
}

/// The paths of the loaded libraries that link one of these.
std::vector<std::filesystem::path> libraries_linking(const std::set<std::string>& names) {
  std::vector<std::filesystem::path> found;
  for (const auto& [name, links] : loaded_libraries()) {
    if (std::ranges::any_of(links, [&](const auto& one) { return names.contains(one); }))
      found.emplace_back(name);
  }
  return found;
}

/// The path of a sealed file in memory, which lasts as long as the process.
std::string keep_in_memory(const std::string& name, std::string_view bytes) {
  Descriptor file = make_memory_file("ironpickle:" + name);
  fill_and_seal(file, bytes);
  return "/proc/self/fd/" + std::to_string(file.release());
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
      .def_property_readonly("package", joined_package)
      .def("section", section_of);

  module.def("load_plugin",
             [](const std::filesystem::path& path, bool by_value, std::vector<std::string> carry,
                std::vector<std::string> leave, std::vector<std::string> share) {
               return load_plugin(path, {.by_value = by_value,
                                         .carry = std::move(carry),
                                         .leave = std::move(leave),
                                         .share = std::move(share)});
             });
  module.def("admit_plugin", admit_plugin);
  module.def("pack_library", pack_library);
  module.def("load_library", load_library);
  module.def("running_file", file_of_loaded);
  module.def("libraries_linking", libraries_linking);
  module.def("library_loads", library_loads);
  module.def("is_system_folder", is_system_folder);
  module.def("keep_in_memory", keep_in_memory);
  module.def("cache_folder", cache_folder);
}

}  // namespace ironpickle::python
