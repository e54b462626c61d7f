// Writes a file so that it appears whole or not at all, even if the process is killed.
//
//   AtomicFile file("model.ipk", true);
//   file.descriptor().write_all(bytes);
//   file.commit();  // Without this, "model.ipk" is unchanged.
//
// The file is made with O_TMPFILE, so it has no name, and the kernel frees it if the process dies.
// `commit` links it into its folder. A link cannot replace a file, so in that case it links a
// hidden name and renames that over the target. Whoever has the old file open or mapped keeps the
// old bytes.
//
// Without O_TMPFILE or /proc, the file has the hidden name from the start. That name depends only
// on the target, so the next save of the same path removes what a killed process left.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/system/file.hpp"

namespace ironpickle::internal {

/// The constructor and `commit` throw SaveError.
class AtomicFile {
 public:
  enum class Use : std::uint8_t {
    durable,
    /// For a file that can be made again. It is not synced. It fails where it would need a new
    /// folder, a hidden name or a lock, so it never waits, and never replaces a file.
    cache,
  };

  /// Makes the parent folders. A file that is replaced keeps its mode, and a link to it stays one.
  AtomicFile(const std::filesystem::path& path, bool overwrite, mode_t mode = 0666,
             Use use = Use::durable);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const Descriptor& descriptor() const { return file_; }
  /// Syncs the file, gives it its name, and syncs its folder.
  void commit();

 private:
  /// The folders that were made for the file. Without a commit, those still empty are removed.
  struct NewFolders {
    std::vector<std::filesystem::path> paths;
    ~NewFolders();
  };

  void make_parents();
  void open_hidden(mode_t mode);
  bool link_as(const std::filesystem::path& name) const;
  [[noreturn]] void fail() const;

  std::filesystem::path target_;
  std::filesystem::path hidden_;
  bool overwrite_;
  bool durable_;
  NewFolders made_;
  Descriptor file_{-1};
  bool has_hidden_name_ = false;
};

}  // namespace ironpickle::internal
