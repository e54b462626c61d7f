// Loads packages into the process, each build once. Nothing is ever unloaded: objects, vtables,
// exceptions and thread-local destructors can all outlive any count that we could keep.
#pragma once

#include <memory>
#include <mutex>

#include "plugins/elf_rewrite.hpp"
#include "plugins/package.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {

struct LoadedPackage : Module {
  /// The bytes that are running, which are also the bytes that travel.
  std::string bytes;
  /// If set, this travels in their place.
  mutable std::atomic<const std::string*> reference = nullptr;

  std::string main_path;
  /// Where each library is that a dependent plugin may link, by name.
  Links links;
  bool in_memory = false;
};

/// Whether the main library is a plugin, or an extension module whose types count as the host's.
enum class PackageKind : std::uint8_t { plugin, extension };

/// Checks the libraries without running them, and returns the plugin's name. Throws LoadError.
std::string check_package(std::string_view bytes, const std::string& label,
                          PackageKind kind = PackageKind::plugin);

/// Null unless that build has been loaded.
const LoadedPackage* find_loaded(std::string_view digest);

/// Runs a package that has been checked, unless that build has been loaded. Its dependencies must
/// be.
const LoadedPackage& load_package(std::string bytes, const std::string& digest,
                                  const std::string& name, PackageKind kind = PackageKind::plugin);

}  // namespace ironpickle::internal
