// Finds the file that the dynamic loader would take for a DT_NEEDED entry.
//
// glibc reports that only by loading the library, which would run it. So this walks the folders in
// glibc's order, and asks glibc for everything that differs between machines (probe.hpp):
//
//   1. If the library has no DT_RUNPATH: its DT_RPATH, those of the libraries that led to it, and
//      the executable's
//   2. LD_LIBRARY_PATH
//   3. Its DT_RUNPATH
//   4. /etc/ld.so.cache, and the system's folders
//
// In each folder, a subfolder for this CPU comes first, and a file for another architecture is
// passed over. Between 3 and 4 we also try LD_LIBRARY_PATH as it is now, which glibc does not.
#pragma once

#include <string_view>

#include "plugins/elf/elf_file.hpp"
#include "plugins/probe.hpp"

namespace ironpickle::internal {

/// One build of a library in a folder. The subfolder is empty for the build that suits every CPU.
struct Variant {
  std::string subfolder;
  std::filesystem::path file;
};

struct Found {
  /// What this process would load.
  std::filesystem::path file;
  /// That file and the builds for other CPUs beside it, the most general first.
  std::vector<Variant> variants;
  /// Only the executable's run path leads to it.
  bool belongs_to_host = false;
};

/// The folders that a library's own run path, and those of the libraries that led to it, stand for.
struct RunPath {
  /// From DT_RPATH entries. The libraries that it links inherit these.
  Folders inherited;
  /// From its DT_RUNPATH, which hides the others.
  std::optional<Folders> own;
};

/// It asks the dynamic loader only when it first has to, and may then throw LoadError.
class LibrarySearch {
 public:
  /// From now on it finds libraries for this architecture, and not for the process's.
  void look_for(unsigned machine) { machine_ = machine; }

  /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`.
  std::string expand(std::string_view text, const std::filesystem::path& origin);
  RunPath run_path(const ElfFile& library, const std::filesystem::path& origin,
                   const Folders& inherited);

  /// Steps 1 to 3, for a name that has been expanded.
  std::optional<Found> find(const std::string& name, const RunPath& run_path);
  /// Step 4.
  std::optional<Found> find_in_system(const std::string& name);

  /// The run path for a copy of the library, which lies somewhere else. If it came from a message,
  /// it has no origin, and keeps only the system's folders: anyone may own the others here.
  std::string run_path_of_copy(const ElfFile& library, const std::filesystem::path& origin);

 private:
  const LoaderPaths& loader_paths();

  std::optional<LoaderPaths> loader_paths_;
  unsigned machine_ = own_elf_header().e_machine;
};

/// Whether it is /lib, /usr/lib or their 64-bit forms, or lies inside one.
bool is_system_folder(const std::filesystem::path& folder);

/// Whether the executable itself links a library of this name.
bool is_linked_by_host(std::string_view name);

/// The folders in a list such as LD_LIBRARY_PATH's.
Folders split_search_path(std::string_view list);

}  // namespace ironpickle::internal
