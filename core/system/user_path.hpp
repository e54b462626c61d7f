// What a path means when a user passes it: `~` is a home folder, and a URL is not a path.
#pragma once

#include <filesystem>

namespace ironpickle::internal {

/// Expands `~` and `~user` as a shell does. For a URL it throws `Failure`, which is SaveError or
/// LoadError.
template <class Failure>
std::filesystem::path user_path(const std::filesystem::path& path);

}  // namespace ironpickle::internal
