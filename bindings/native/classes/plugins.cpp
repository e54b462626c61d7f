// Plugins and packages, as Python sees them.
#include <pybind11/functional.h>
#include <pybind11/operators.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <algorithm>
#include <set>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/interpreter/gil.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "core/message/carried_code.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/builds.hpp"
#include "plugins/cache.hpp"
#include "plugins/loader.hpp"
#include "plugins/manifest.hpp"
#include "plugins/packer.hpp"
#include "plugins/search.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::python {
namespace {

class ThisPython final : public Interpreter {
 public:
  PythonAbi abi() override { return own_abi(); }

  Compiled compile(const std::vector<Blueprint>& plugins, const LibraryFiles& libraries) override {
    const WithGil gil;
    py::list blueprints;
    for (const Blueprint& one : plugins) {
      blueprints.append(py::make_tuple(one.digest, py::bytes(one.source), py::bytes(one.recipe),
                                       one.architecture, one.instruction_sets));
    }
    py::dict files;
    for (const auto& [name, bytes] : libraries)
      files[py::bytes(name)] = py::memoryview::from_memory(bytes);
    const py::object result = upcalls().compile_again(blueprints, files);
    if (py::isinstance<py::bytes>(result)) return {result.cast<std::string>(), ""};
    return {"", result.cast<std::string>()};
  }
};

const Package& contents_of(const Plugin& plugin) {
  return static_cast<const LoadedPackage&>(plugin.module()).kept.contents();
}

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
  return ElfFile(contents_of(plugin).libraries[0].bytes, plugin.name()).section(name);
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
  Candidate candidate{{std::move(package), digest, {}, {}}, "the library " + quote(name), name};
  choose_builds({&candidate, 1}, PackageKind::foreign);
  return load_package(std::move(candidate), PackageKind::foreign).main_path;
}

/// Of such a package's libraries: the names that they need, and that none of them defines.
std::set<std::string> symbols_from_outside(std::string_view package) {
  std::set<std::string> needed;
  std::vector<ElfFile> files;
  for (const Package::Library& library : Package::parse(package).libraries) {
    const ElfFile& file = files.emplace_back(library.bytes, "a library");
    for (const std::string_view name : symbols_needed_by(file)) needed.insert(printable(name));
  }
  for (const ElfFile& file : files) {
    for (const auto& [offset, symbol] : file.symbols()) {
      if (symbol.st_shndx != SHN_UNDEF) needed.erase(std::string(file.string_at(symbol.st_name)));
    }
  }
  return needed;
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
      .def_property_readonly("needs",
                             [](const Plugin& self) { return describe_needs(contents_of(self)); })
      .def("section", section_of);

  module.def("load_plugin",
             [](const std::filesystem::path& path, bool by_value, std::vector<std::string> carry,
                std::vector<std::string> leave, std::vector<std::string> share,
                std::vector<std::filesystem::path> builds) {
               return load_plugin(path, {.by_value = by_value,
                                         .carry = std::move(carry),
                                         .leave = std::move(leave),
                                         .share = std::move(share),
                                         .builds = std::move(builds)});
             });
  module.def("admit_plugin", admit_plugin);
  module.def("pack_library", pack_library);
  module.def("load_library", load_library);
  module.def("check_library", check_library);
  module.def("unmet_needs", [](std::string_view library, const std::string& label) {
    return unmet_needs(ElfFile(library, label));
  });
  module.def("symbols_from_outside", symbols_from_outside);
  module.def("this_cpu", [] {
    const unsigned machine = own_elf_header().e_machine;
    return std::pair(architecture_name(machine), names_of_sets(usable_sets(), machine));
  });
  module.def("running_file", file_of_loaded);
  module.def("libraries_linking", libraries_linking);
  module.def("library_loads", library_loads);
  module.def("is_system_folder", is_system_folder);
  module.def("keep_in_memory", keep_in_memory);
  module.def("cache_folder", cache_folder);
  set_interpreter(*new ThisPython);
}

}  // namespace ironpickle::python
