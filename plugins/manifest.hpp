// What a library says that it is and needs, and whether this process can give it that.
#pragma once

#include <optional>
#include <string>

#include "plugins/elf/elf_file.hpp"
#include "reflect/layout/class_layouts.hpp"

namespace ironpickle::internal {

/// The name from IRONPICKLE_PLUGIN, or nothing if the library is no plugin.
/// Throws IncompatibleError if it was built for another ABI of ours or of the standard library.
std::optional<std::string> plugin_name(const ElfFile& library);

/// What this machine lacks for the library: its architecture, an instruction set, or a version of
/// libc, libstdc++ or another runtime library. A sentence with no full stop, or an empty string.
std::string unmet_needs(const ElfFile& library);

/// The layouts of its classes, which refer to the library's bytes. Throws CorruptError.
ClassLayouts layouts_in(const ElfFile& library);

/// Turns "libgomp-a34b3233.so.1", the name of a library inside a wheel, back to "libgomp.so.1".
std::string without_wheel_hash(std::string_view name);

/// Whether a link of this name means ironpickle's library.
bool is_own_library(std::string_view name);

/// The libraries of which a process must have only one copy. They never travel.
bool is_runtime_library(std::string_view name);

}  // namespace ironpickle::internal
