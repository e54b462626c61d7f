// The entry points of a libFuzzer target, which writes its own seeds into the corpus folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "ironpickle/reflect/error.hpp"

/// Each target defines these. `parse` may throw LoadError, and nothing else.
std::vector<std::string> seeds();
void parse(std::string_view input);

// NOLINTBEGIN(*-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : seeds()) {
    parse(seed);  // A seed that is refused would leave the parser's inside unexplored.
    std::ofstream(corpus / ("seed-" + std::to_string(++number)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  parse({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const ironpickle::LoadError&) {
  return 0;
}
// NOLINTEND(*-identifier-naming, misc-definitions-in-headers)
