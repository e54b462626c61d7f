// Where the private copies of libraries lie while the dynamic loader maps them.
//
// The first time that the cache cannot serve a process, one line on stderr says why.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/system/file.hpp"

namespace ironpickle::internal {

/// $XDG_CACHE_HOME/ironpickle, made if need be. Nothing if another user could change its files.
std::optional<std::filesystem::path> cache_folder();

/// Makes the path hold exactly these bytes, and returns whether it does. No reader ever sees part
/// of a file, and a process that is killed leaves nothing behind. It takes no lock.
bool store_in_cache(const std::filesystem::path& path, std::string_view bytes);

/// A file in memory, for when the cache is missing, read-only, full or `noexec`. The dynamic loader
/// does not know its path yet. Profilers and /proc/PID/maps show the name. Throws LoadError.
Descriptor make_memory_file(const std::string& name);
/// After this, not even this process can change the bytes.
void fill_and_seal(const Descriptor& file, std::string_view bytes);

}  // namespace ironpickle::internal
