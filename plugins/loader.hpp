// Loads packages into the process, each build once.
//
// The dynamic loader needs files, and takes two libraries with one soname for the same. A message
// may well bring a libkernels.so that differs from one that is loaded. So each library of a package
// is written to a path of its own, and rewritten to link the others by those paths
// (elf_rewrite.hpp):
//
//   libmodel.so     ~/.cache/ironpickle/HASH-0.so, which now needs HASH-1.so
//   libkernels.so   ~/.cache/ironpickle/HASH-1.so
//
// One dlopen of the first then loads them all, and the types that register meanwhile belong to the
// plugin. A library that builds share (sharing.hpp) is written and opened only for the first of
// them. If the cache cannot be used, the copies are sealed memfds, with paths in /proc/PID/fd.
//
// Nothing is ever unloaded: objects, vtables, exceptions and thread-local destructors can all
// outlive any reference count that we could keep.
#pragma once

#include <memory>
#include <mutex>

#include "plugins/kept_package.hpp"
#include "plugins/packer.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {

struct LoadedPackage : Module {
  /// The package that was loaded, which is also what a message carries.
  KeptPackage kept;
  /// The build that runs: one of the package's, or a view of `compiled_here`.
  Package running;
  KeptPackage compiled_here;
  /// If set, messages carry this encoded PackageReference instead.
  mutable std::atomic<const std::string*> reference = nullptr;

  std::string main_path;
  /// Where each library is that a dependent plugin may link, by name.
  Links links;
  /// The same by their bytes, since the dependent plugin may link one by another name.
  std::map<std::string_view, std::string> copies;
  bool in_memory = false;
};

/// A package that is about to be loaded.
struct Candidate {
  Packed packed;
  /// For errors, such as "the plugin 'demo'".
  std::string label;
  /// builds.hpp fills in a plugin's name, and the rest.
  std::string name{};
  std::size_t build = 0;
  /// If it is not empty, this package runs in place of any of those builds.
  std::string compiled_here{};
};

/// Null unless that build has been loaded.
const LoadedPackage* find_loaded(std::string_view digest);

/// Loads and initialises a package that `choose_builds` has passed, unless it is loaded already.
/// The plugins that it links must have been loaded.
const LoadedPackage& load_package(Candidate&& candidate, PackageKind kind = PackageKind::plugin);

}  // namespace ironpickle::internal
