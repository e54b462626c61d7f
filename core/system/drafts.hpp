// Hidden names for files and folders that are still being written.
//
// Several machines may save into one folder, and on many network file systems a lock does not reach
// the others. So nothing here locks. Each draft has a name that is never used again,
//
//   .ironpickle-MACHINE-PROCESS-RANDOM.tmp
//
// and a save renames only its own. It can therefore never put another's half-written file in place.
//
// A killed process leaves its draft, for a later save in that folder to remove. On the same machine
// the name tells whether the process has ended. Any other draft is taken for abandoned after an
// hour with no write. If that guess is wrong, its writer gets an error, and the target stays whole.
#pragma once

#include <filesystem>
#include <optional>

#include "core/system/file.hpp"

namespace ironpickle::internal {

/// Removes the file or folder of its name, unless that has been renamed.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Chooses the name, and makes nothing.
  const std::filesystem::path& name_in(const std::filesystem::path& folder);
  /// Takes on what has a name already, such as a file that must be written under its real one.
  void adopt(const std::filesystem::path& path) { path_ = path; }
  void keep() { path_.clear(); }
  explicit operator bool() const { return !path_.empty(); }
  const std::filesystem::path& path() const { return path_; }
  /// The flags are those of renameat2. False, with errno set, if it fails.
  bool rename_to(const std::filesystem::path& target, unsigned flags = 0);

 private:
  std::filesystem::path path_;
};

/// Whether errno, after a rename within one folder of ours, says that no such rename can work.
bool is_rename_unsupported();

/// Finds out with an empty draft, once for a run of saves to one folder. Nothing, with errno set,
/// if that fails for another reason.
std::optional<bool> can_rename_in(const std::filesystem::path& folder);

/// `fresh` has just been made there, and tells the time by the file system's own clock.
void remove_abandoned_drafts(const std::filesystem::path& folder, const Descriptor& fresh);

}  // namespace ironpickle::internal
