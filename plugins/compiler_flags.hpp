// Refuses a library that was compiled with flags which this process cannot serve.
//
// A sanitizer such as ASan must be in a process from its start. Its runtime, when it is loaded
// later, ends the process or crashes. g++ makes a library link that runtime. clang++ leaves the
// runtime's symbols undefined, for the program to supply. Both are seen without running any code.
#pragma once

#include <cstdint>
#include <filesystem>

#include "plugins/elf/elf_file.hpp"

namespace ironpickle::internal {

/// Throws IncompatibleError unless the number in a plugin's manifest is this library's own.
/// ironpickle/reflect/build_flags.hpp has the numbers.
void check_standard_library(const ElfFile& library, std::uint32_t standard_library);

/// Throws IncompatibleError if the library needs a sanitizer that this process did not start with.
void check_sanitizers(const ElfFile& library);
/// For a library that stays where it is. Any other fault in it is the dynamic loader's to report.
void check_sanitizers(const std::filesystem::path& file);

}  // namespace ironpickle::internal
