// Finds the libraries that a plugin needs, as the dynamic loader would, and packs the private ones.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plugins/package.hpp"

namespace ironpickle::internal {

struct Packed {
  std::string bytes;
  std::string digest;
  PackageReference source;
  /// Libraries that stay behind, and that only the plugin's own search path leads to.
  std::vector<std::filesystem::path> left;
};

/// Reads files and runs nothing. The result ends with the library itself, after the plugins that it
/// links. Throws LoadError.
std::vector<Packed> pack(const PackageReference& source);

/// The folders in a list such as LD_LIBRARY_PATH's.
std::vector<std::filesystem::path> split_search_path(std::string_view list);

}  // namespace ironpickle::internal
