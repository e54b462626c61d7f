// Packs a plugin together with its private libraries: those that it needs and that the receiver
// cannot be expected to have.
//
// The packer follows each DT_NEEDED entry, searching as the dynamic loader would (search.hpp), and
// sorts what it finds. For a libmodel.so that links four libraries:
//
//   libstdc++.so.6         a runtime library, of which a process has one: it never travels
//   /usr/lib/libz.so.1     the system's: it stays behind, as does one of the host's
//   ./libkernels.so        private: it goes into the package, and its links are followed too
//   ./libbase.so           another plugin: it gets its own package, named here by digest
//
// The `carry` and `leave` options move a library between the second and the third group. loader.hpp
// is the other end.
//
// Other builds of the plugin are packed in the same way, and their rows are added to its package.
// So are those of each plugin that they link to that plugin's.
//
// Users keep digests in their trust lists, so the same files must give the same bytes in every
// release: the rows keep the order in which their names are first met.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plugins/linkage.hpp"

namespace ironpickle::internal {

struct Packed {
  std::string bytes;
  std::string digest;
  PackageReference source;
  /// One for each build, or none.
  std::vector<Origins> origins;
};

/// Whether a library brings its builds for particular CPUs, or only the one for all of them.
enum class Cpus : std::uint8_t { each, general };

/// Whether a link stays behind, although it may not be the system's. It gets the link's name, and
/// the file that the process has loaded for it or would load, which is empty if there is none.
using Stays = std::function<bool(const std::string& name, const std::filesystem::path& file)>;

/// Reads files and runs nothing. The result ends with the library itself, after the plugins that it
/// links. With `stays`, the library is taken to be running: each link is
/// the file that the process has loaded for it, if there is one. Throws LoadError.
std::vector<Packed> pack(const PackageReference& source, Cpus cpus = Cpus::each,
                         const Stays& stays = {});

}  // namespace ironpickle::internal
