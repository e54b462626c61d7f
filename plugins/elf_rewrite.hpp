// Makes the private copy of a library that the dynamic loader is given.
#pragma once

#include <map>

#include "plugins/elf_file.hpp"

namespace ironpickle::internal {

/// From the name that a library links to the path of the copy that it must get.
using Links = std::map<std::string, std::string, std::less<>>;

/// Changes only how the library binds, and none of its code or data:
/// - it links the given copies by path, and searches none of the sender's folders;
/// - it loses its soname, by which it would stand in for another build;
/// - its statics are no longer unique in the process, so each build has its own.
std::string isolate(const ElfFile& library, const Links& links);

}  // namespace ironpickle::internal
