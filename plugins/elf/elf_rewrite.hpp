// Rewrites a copy of a library, so that it shares nothing by accident with another build in the
// same process. No code or data changes; only four things that the dynamic loader reads:
//
// - Its links. A DT_NEEDED of "libkernels.so" becomes the path of this package's copy of it.
// - Its run path, since `$ORIGIN` would now mean the cache, and the other folders may be a
// sender's.
// - Its soname goes, as a rule. Otherwise the loader would give this library to the next that asks
// for the
//   name.
// - Its STB_GNU_UNIQUE symbols become weak. GCC marks the statics of inline functions and templates
//   so, and the loader would give every build the first one's variable, even under RTLD_LOCAL.
#pragma once

#include <map>

#include "plugins/elf/elf_file.hpp"

namespace ironpickle::internal {

/// From the name that a library links to the path of the copy that it must get.
using Links = std::map<std::string, std::string, std::less<>>;

struct Edits {
  /// The links to libraries that have travelled, which are changed on every machine.
  Links carried;
  /// The links that only this machine changes.
  Links others{};
  /// The copy has none if these are empty.
  std::string run_path{};
  std::string soname{};
};

/// Returns the bytes of the rewritten file.
std::string isolate(const ElfFile& library, const Edits& edits);

}  // namespace ironpickle::internal
