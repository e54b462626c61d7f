// A small library with a manifest, versioned imports and a unique static: the ELF fuzzer's seed.
#include <ironpickle/plugins/plugin.hpp>

[[gnu::visibility("default")]] inline std::string& greeting() {
  static std::string text(40, 'x');
  return text;
}

[[gnu::visibility("default")]] std::size_t greeting_size() { return greeting().size(); }

IRONPICKLE_PLUGIN("seed");
