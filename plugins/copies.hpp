// Says what each library of a package is rewritten to, and under which name it is cached.
//
// A copy holds the paths of the copies that it links, so those are chosen first. A name in the
// cache is a hash of everything that goes into the file, so processes that agree on a name agree on
// its bytes. For a private library that includes the package's digest, and each build gets its own.
// For a shared one (sharing.hpp) it does not, and all builds get the same.
#pragma once

#include "plugins/linkage.hpp"

namespace ironpickle::internal {

struct Copy {
  /// All but the links to the other members.
  Edits edits;
  /// For a shared library: a digest of it and of all that it links. Otherwise empty.
  std::string identity{};
  /// What the others link it as. Empty until that is chosen.
  std::string path{};
};

/// One for each member. `inherited` has the libraries of the plugins that the package links.
std::vector<Copy> plan_copies(const Linkage& linkage, PackageKind kind, const Links& inherited,
                              const Origins& origins);

/// Gives a path in the cache's folder to each copy that has none.
void name_in_cache(const Linkage& linkage, const std::string& digest,
                   const std::filesystem::path& folder, std::vector<Copy>& copies);

/// The bytes of a member's copy, once all have their paths.
std::string bytes_of_copy(const Linkage& linkage, const std::vector<Copy>& copies,
                          std::size_t member);

}  // namespace ironpickle::internal
