// All that is done to a library before the dynamic loader sees it. Nothing is run.
#include "core/system/file.hpp"
#include "plugins/elf_rewrite.hpp"
#include "plugins/manifest.hpp"
#include "tests/fuzz/target.hpp"

namespace internal = ironpickle::internal;

std::vector<std::string> seeds() { return {internal::read_file(SEED_PLUGIN)}; }

void parse(std::string_view input) {
  const internal::ElfFile library(input, "the input");
  plugin_name(library);
  isolate(library, {{"libstdc++.so.6", "/somewhere/else.so"}});
}
