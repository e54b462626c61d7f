// The tables from a plugin's addresses to the text that a crash there shows: see docs/format.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ironpickle::internal {

/// Keeps a library's table, unless it is empty. `path` is what the library is about to be opened
/// by.
void add_crash_lines(std::string_view table, const std::string& path);

bool has_crash_lines();

/// Empty for an address that no table has. It allocates nothing.
std::string_view lines_at(std::uintptr_t address);

}  // namespace ironpickle::internal
