// A file that appears whole, or not at all.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "core/system/file.hpp"

namespace ironpickle::internal {

/// Until `commit`, the file has no name, so that a killed process leaves nothing behind. Where the
/// file system cannot do that it has a hidden one, which the next save of that path takes over.
/// Both throw SaveError.
class AtomicFile {
 public:
  /// Makes the parent folders. A file that is replaced keeps its mode, and a link to it stays one.
  AtomicFile(const std::filesystem::path& path, bool overwrite, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const Descriptor& descriptor() const { return file_; }
  /// Syncs the file, gives it its name, and syncs its folder.
  void commit();

 private:
  /// Removes the folders that it made, unless they have come to hold something.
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
  NewFolders made_;
  Descriptor file_{-1};
  bool has_hidden_name_ = false;
};

}  // namespace ironpickle::internal
