// Replaces several files of a folder in one step, and leaves its other files alone.
//
// The new files are written in a draft folder (drafts.hpp). If the target does not exist, the draft
// is renamed to it. Otherwise one rename decides the save: the draft becomes the target's subfolder
// `+incoming.ipk`. From then on a file in there stands for the one of its name outside, and the
// files are moved out one by one:
//
//   a.ipk (old)   b.ipk (old)   .ironpickle-*.tmp/{a,b}.ipk    reads as old a, old b
//   a.ipk (old)   b.ipk (old)   +incoming.ipk/{a,b}.ipk        reads as new a, new b
//   a.ipk (new)   b.ipk (old)   +incoming.ipk/b.ipk            reads as new a, new b
//
// A move never changes what the folder reads as, so any process may make it, with no lock. A rename
// onto a folder fails unless that is empty, so a save must first finish the one before it, whether
// that one's process is alive or not.
//
// The subfolder is not hidden, and is named like the files, so that a copy of `*.ipk` takes it
// along, and a program that opens each of those fails on it instead of reading a mix.
//
// Exchanging two whole folders would be shorter. But NFS cannot do it, nor can a mount point, and
// it would lose the files that others make in the folder meanwhile.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/system/drafts.hpp"
#include "core/system/target.hpp"

namespace ironpickle::internal {

/// All but `read` throw SaveError.
class AtomicFolder {
 public:
  AtomicFolder(const std::filesystem::path& path, bool overwrite);

  /// `write` must make a synced file at the path that it is given.
  void add(const std::string& name, const std::function<void(const std::filesystem::path&)>& write);
  void commit();

  /// Call it before one file is saved alone, which an incoming one would otherwise hide.
  static void finish_if_incoming(const std::filesystem::path& file);

  /// Gives `read` the folder's `.ipk` files, and does so again if a save has changed them
  /// meanwhile. Throws LoadError.
  static void read(const std::filesystem::path& folder,
                   const std::function<void(std::span<const std::filesystem::path>)>& read);

 private:
  void become_incoming();

  std::filesystem::path target_;
  bool overwrite_;
  bool is_new_ = false;
  std::vector<std::string> names_;
  NewFolders made_;
  Draft draft_;
  Descriptor opened_draft_{-1};
};

}  // namespace ironpickle::internal
