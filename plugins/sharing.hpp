// Decides which private libraries are loaded once for all the builds that bring the same bytes.
//
// A build normally has its own copy of each, with its own statics. That is wrong for a library that
// holds something of the whole process's: a pool of threads, or static TLS, of which glibc has room
// for about ten copies of libgomp. Those are shared, as are the ones that `share` names, each with
// all that it links.
//
// A shared library outlives the build that brought it, so it must not depend on that build. One
// that calls into the plugin, or has a variable in common with it, would go on using the first
// build's. Such a library stays private, and naming it in `share` is an error.
//
// Foreign code was written for the dynamic loader, which gives a process one copy of each file. So
// all that can be shared of it is: two extension modules may keep their state in a third library.
//
// Only `share` is written in the package. The rest is decided from the libraries themselves, by
// whoever loads them, and so changes no digest.
#pragma once

#include "plugins/linkage.hpp"

namespace ironpickle::internal {

/// One flag for each member. Throws LoadError if one that was chosen cannot be shared.
std::vector<bool> shared_members(const Linkage& linkage, PackageKind kind);

/// LLVM's and Intel's OpenMP runtimes end the process if they find a second copy of themselves. So
/// a copy keeps its soname for others to find, and any build that is loaded serves in its place.
bool must_be_alone(const Member& member);

/// The name by which the process has loaded this library itself, with all that it links: from files
/// that have the same bytes, and not from copies of ours. That library is then never unloaded.
std::optional<std::string> name_in_process(const Linkage& linkage, std::size_t member);

}  // namespace ironpickle::internal
