// Writes a file so that it appears whole or not at all, even if the process is killed.
//
//   AtomicFile file("model.ipk", true);
//   file.descriptor().write_all(bytes);
//   file.commit();  // Without this, "model.ipk" is unchanged.
//
// The file is made with O_TMPFILE, so it has no name, and the kernel frees it if the process dies.
// `commit` links it into its folder. A link cannot replace a file, so in that case it links a
// draft's name (drafts.hpp) and renames that over the target. Whoever has the old file open or
// mapped keeps the old bytes.
//
// Without O_TMPFILE or /proc, the file has the draft's name from the start.
//
// A mount of an object store may have no rename at all. There a new file is written under its real
// name, and removed after an error; a kill can leave it cut short, which every reader detects. No
// file is replaced there, since a failure would lose both.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>

#include "core/system/drafts.hpp"
#include "core/system/file.hpp"
#include "core/system/target.hpp"

namespace ironpickle::internal {

/// The constructor and `commit` throw SaveError.
class AtomicFile {
 public:
  enum class Use : std::uint8_t {
    durable,
    /// For a file that can be made again. It is not synced. It fails where it would need a new
    /// folder or a draft's name, so it never replaces a file.
    cache,
  };

  /// Makes the parent folders. A file that is replaced keeps its permissions, and a link to it
  /// stays one.
  AtomicFile(const std::filesystem::path& path, bool overwrite, mode_t mode = 0666,
             Use use = Use::durable);

  /// Open for writing only.
  const Descriptor& descriptor() const { return file_; }
  /// Whether the file has its real name already. If so it may be the only try: such a mount may
  /// not remove files either.
  bool is_in_place() const { return draft_.path() == target_; }
  /// Syncs the file, gives it its name, and syncs its folder.
  void commit();

 private:
  void open_with_a_name(bool replaces, mode_t mode);
  bool take_name();

  std::filesystem::path target_;
  bool overwrite_;
  bool durable_;
  NewFolders made_;
  Draft draft_;
  Descriptor file_{-1};
};

}  // namespace ironpickle::internal
