// The place that a save writes to: what is there now, its permissions, and the folders above it.
// A function that returns false or nothing has set errno.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/system/file.hpp"

namespace ironpickle::internal {

/// Where a chain of symbolic links ends, even if nothing is there. The result has a parent.
/// Throws SaveError.
std::filesystem::path resolve_links(std::filesystem::path path);

/// The status of the file that a save would replace, if there is one. Throws SaveError if it may
/// not be replaced, or is not a regular file.
std::optional<struct stat> replaced_file(const std::filesystem::path& target, bool overwrite);

/// Gives `to` the owner, group, access list and mode of `from`, as far as this user and this file
/// system can. If the group must change, the new one gets no more than everybody had.
bool copy_permissions(const std::filesystem::path& from, const struct stat& status,
                      const Descriptor& to);

/// It is closed on exec.
Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode = 0);

std::optional<std::vector<std::string>> names_in(const std::filesystem::path& folder);

/// Makes the names in a folder survive a power cut. `neighbour` is open on its file system.
bool sync_folder(const std::filesystem::path& folder, const Descriptor& neighbour);

/// The folders that were made for a target. Unless they are kept, those still empty are removed.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders();

  bool make_parents_of(const std::filesystem::path& target);
  /// Also syncs them.
  bool keep(const Descriptor& neighbour);

 private:
  /// The innermost is first.
  std::vector<std::filesystem::path> paths_;
};

// These throw SaveError for the cause in errno: before the target has changed, and after.

[[noreturn]] void fail_to_write(const std::filesystem::path& target);
[[noreturn]] void fail_to_finish(const std::filesystem::path& target);

}  // namespace ironpickle::internal
