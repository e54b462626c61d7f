// Asks the dynamic loader what only it knows, without running any library's code.
//
// What `$LIB` and `$PLATFORM` mean, which folders are the system's, and which subfolders suit this
// CPU all depend on how glibc was built and how the process was started. glibc has no call for
// them, but it will load a library and describe that. So we write it a probe: a library of a few
// hundred bytes with no code, only a run path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ironpickle::internal {

using Folders = std::vector<std::filesystem::path>;

/// The folders that the dynamic loader searches besides a library's own run path.
struct LoaderPaths {
  /// The executable's DT_RPATH, which serves every library that has no DT_RUNPATH.
  Folders executable;
  /// LD_LIBRARY_PATH, as it was when the process started.
  Folders environment;
  Folders system;
  /// The values of `$LIB` and `$PLATFORM`.
  std::string lib;
  std::string platform;
};

/// Throws LoadError if this process can load no library that it has written.
LoaderPaths ask_loader_paths();

/// Of these subfolders, such as "glibc-hwcaps/x86-64-v3", the one from which the dynamic loader
/// would take a library that is in all of them. Nothing if it would look in none.
std::optional<std::string> ask_preferred_subfolder(const std::vector<std::string>& subfolders);

/// Whether a library that links this name would get one that is loaded already.
bool is_loaded(const std::string& name);

/// The file that is mapped for the loaded library of this name or path, or an empty string. If the
/// file has been replaced since, the kernel adds " (deleted)", and so the path opens nothing.
std::string running_file(const std::string& name);

/// Each loaded library's name, with those that it links.
std::vector<std::pair<std::string, std::vector<std::string>>> loaded_libraries();

/// It grows whenever the process loads a library.
std::uint64_t library_loads();

}  // namespace ironpickle::internal
