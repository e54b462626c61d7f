// All that is done to a library before the dynamic loader sees it. Nothing is run.
#include "core/system/file.hpp"
#include "plugins/builds.hpp"
#include "plugins/elf/elf_rewrite.hpp"
#include "plugins/manifest.hpp"
#include "plugins/search.hpp"
#include "reflect/layout/layout_change.hpp"
#include "tests/fuzz/target.hpp"

namespace internal = ironpickle::internal;

std::vector<std::string> seeds() { return {internal::read_file(SEED_PLUGIN)}; }

void parse(std::string_view input) {
  const internal::ElfFile library(input, "the input");
  plugin_name(library);
  const internal::ClassLayouts layouts = layouts_in(library);
  for (const auto& [id, layout] : layouts.all()) {
    layout_change(layouts, layout, layouts, layout);
    layout_change(layouts, layout, layouts, layouts.all().begin()->second);
  }
  internal::names_of_sets(sets_needed_by(library), library.machine());
  for (const internal::PythonAbi& python : pythons_needed_by(library)) python.text();
  symbols_needed_by(library);
  describe_needs(internal::Package{{}, {{"", input}}});
  library.has_static_tls();
  library.calls_dlopen();
  library.section(".ironpickle.lines");
  internal::LibrarySearch search;
  // Other tokens would send the dynamic loader a probe, which is slow.
  const bool is_plain = library.string(library.run_path_tag()).find('$') == std::string_view::npos;
  isolate(library, {.carried = {{"libstdc++.so.6", "/somewhere/else.so"}},
                    .others = {{"libc.so.6", "/left/behind.so"}},
                    .run_path = is_plain ? search.run_path_of_copy(library, "/origin") : "/origin",
                    .soname = "libkept.so"});
}
