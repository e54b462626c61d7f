// Packs a plugin together with its private libraries: those that it needs and that the receiver
// cannot be expected to have.
//
// The packer follows each DT_NEEDED entry, searching as the dynamic loader would, and sorts what it
// finds. For a libmodel.so that links four libraries:
//
//   libstdc++.so.6         a runtime library, of which a process has one: it never travels
//   /usr/lib/libz.so.1     the system's: it stays behind, as does one that the host links
//   ./libkernels.so        private: it goes into the package, and its links are followed too
//   ./libbase.so           another plugin: it gets its own package, named here by digest
//
// The `carry` and `leave` options move a library between the second and the third group. loader.hpp
// is the other end.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plugins/package.hpp"

namespace ironpickle::internal {

struct Packed {
  std::string bytes;
  std::string digest;
  PackageReference source;
  /// Private libraries that `leave` kept out. Only the plugin's own search path leads to them.
  std::vector<std::filesystem::path> left;
};

/// Reads files and runs nothing. The result ends with the library itself, after the plugins that it
/// links. Throws LoadError.
std::vector<Packed> pack(const PackageReference& source);

/// The folders in a list such as LD_LIBRARY_PATH's.
std::vector<std::filesystem::path> split_search_path(std::string_view list);

}  // namespace ironpickle::internal
