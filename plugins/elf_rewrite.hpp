// Rewrites a copy of a library, so that it shares nothing by accident with another build in the
// same process. No code or data changes; only three things that the dynamic loader reads:
//
// - Its links. A DT_NEEDED of "libkernels.so" becomes the path of this package's copy of it, and
//   the run path goes, since it names the sender's folders.
// - Its soname goes. Otherwise the loader would give this library to the next that asks for the
//   name.
// - Its STB_GNU_UNIQUE symbols become weak. GCC marks the statics of inline functions and templates
//   so, and the loader would give every build the first one's variable, even under RTLD_LOCAL.
#pragma once

#include <map>

#include "plugins/elf_file.hpp"

namespace ironpickle::internal {

/// From the name that a library links to the path of the copy that it must get.
using Links = std::map<std::string, std::string, std::less<>>;

/// Returns the bytes of the rewritten file.
std::string isolate(const ElfFile& library, const Links& links);

}  // namespace ironpickle::internal
