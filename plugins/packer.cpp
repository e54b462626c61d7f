#include "plugins/packer.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <set>

#include "core/system/file.hpp"
#include "ironpickle/reflect/error.hpp"
#include "plugins/manifest.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_system_file(const fs::path& file) {
  const std::string folder = fs::weakly_canonical(file.parent_path()).string() + "/";
  return folder.starts_with("/lib/") || folder.starts_with("/lib64/") ||
         folder.starts_with("/usr/lib/") || folder.starts_with("/usr/lib64/");
}

/// A library that the executable links is the host's: the plugin must share that copy.
bool is_linked_by_host(std::string_view name) {
  const link_map* executable = nullptr;
  dlinfo(dlopen(nullptr, RTLD_LAZY), RTLD_DI_LINKMAP, static_cast<void*>(&executable));
  const char* strings = nullptr;
  for (const Elf64_Dyn* entry = executable->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  for (const Elf64_Dyn* entry = executable->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && name == strings + entry->d_un.d_val) return true;
  }
  return false;
}

Folders own_folders(const ElfFile& library, std::int64_t tag, const fs::path& file) {
  Folders folders;
  for (const std::string_view list : library.strings(tag)) {
    for (const fs::path& folder : split_search_path(list)) {
      std::string text = folder.string();
      for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
        if (text.starts_with(origin)) text.replace(0, origin.size(), file.parent_path().string());
      }
      folders.emplace_back(text);
    }
  }
  return folders;
}

Folders system_folders() {
  return split_search_path("/usr/local/lib:/usr/lib/" IRONPICKLE_LIBRARY_ARCHITECTURE
                           ":/usr/lib64:/usr/lib:/lib64:/lib");
}

std::optional<fs::path> search(std::string_view name, const Folders& folders) {
  std::error_code ignored;
  if (name.find('/') != std::string_view::npos) return fs::absolute(name);
  for (const fs::path& folder : folders) {
    if (fs::is_regular_file(folder / name, ignored)) return fs::absolute(folder / name);
  }
  return std::nullopt;
}

class Packer {
 public:
  /// `outer` has the plugins that are waiting for this one.
  Packer(const PackageReference& source, std::vector<fs::path> outer)
      : source_(&source), outer_(std::move(outer)) {}

  std::vector<Packed> run() {
    const fs::path main = fs::weakly_canonical(source_->path);
    if (std::count(outer_.begin(), outer_.end(), main) != 0) {
      throw LoadError(source_->path +
                      " and another plugin link each other. Move what they share to a third.");
    }
    outer_.push_back(main);
    files_.push_back({"", source_->path, read_file(source_->path), {}});
    std::size_t next = 0;
    while (next != files_.size()) follow_links(files_[next++]);  // That adds more.

    Package package;
    for (const auto& [name, digest] : dependencies_) package.dependencies.push_back({name, digest});
    for (const File& file : files_) {
      if (!is_carried_by_dependency(file)) package.libraries.push_back({file.name, file.bytes});
    }
    std::string bytes = package.encode();
    std::string digest = digest_of(bytes);
    packed_.push_back({std::move(bytes), std::move(digest), *source_, std::move(left_)});
    return std::move(packed_);
  }

  const std::set<std::string, std::less<>>& linked_names() const { return seen_; }

 private:
  struct File {
    std::string name;
    fs::path path;
    std::string bytes;
    Folders inherited_rpath;
  };

  void follow_links(const File& file) {
    const ElfFile library(file.bytes, file.path.string());
    const Folders runpath = own_folders(library, DT_RUNPATH, file.path);
    Folders rpath = runpath.empty() ? own_folders(library, DT_RPATH, file.path) : Folders();
    rpath.insert(rpath.end(), file.inherited_rpath.begin(), file.inherited_rpath.end());

    Folders folders = runpath.empty() ? rpath : Folders();
    const char* environment = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe)
    for (const Folders& more :
         {split_search_path(environment != nullptr ? environment : ""), runpath}) {
      folders.insert(folders.end(), more.begin(), more.end());
    }
    for (const std::string_view name : library.strings(DT_NEEDED)) {
      if (!is_runtime_library(name) && seen_.emplace(name).second)
        add(std::string(name), search(name, folders), rpath);
    }
  }

  void add(const std::string& name, std::optional<fs::path> path, const Folders& rpath) {
    if (contains(source_->carry, name)) {
      if (!path) path = search(name, system_folders());
      if (!path)
        throw LoadError("cannot carry " + name +
                        ": it was not found. Add its folder to LD_LIBRARY_PATH.");
    } else if (!path || is_system_file(*path) || is_linked_by_host(name)) {
      return;
    } else if (contains(source_->leave, name)) {
      return left_.push_back(*path);
    }
    std::string bytes = read_file(*path);
    if (!plugin_name(ElfFile(bytes, path->string())))
      return files_.push_back({name, *path, std::move(bytes), rpath});

    const PackageReference source{path->string(), source_->carry, source_->leave};
    Packer packer(source, outer_);
    for (Packed& plugin : packer.run()) packed_.push_back(std::move(plugin));
    dependencies_.emplace_back(name, packed_.back().digest);
  }

  bool is_carried_by_dependency(const File& file) const {
    return !file.name.empty() &&
           std::any_of(packed_.begin(), packed_.end(), [&](const Packed& plugin) {
             const std::vector<Package::Library> theirs = Package::parse(plugin.bytes).libraries;
             return std::any_of(theirs.begin(), theirs.end(), [&](const auto& one) {
               return one.name == file.name && one.bytes == file.bytes;
             });
           });
  }

  const PackageReference* source_;
  std::vector<fs::path> outer_;
  std::deque<File> files_;
  std::set<std::string, std::less<>> seen_;
  std::vector<std::pair<std::string, std::string>> dependencies_;
  std::vector<fs::path> left_;
  std::vector<Packed> packed_;
};

}  // namespace

std::vector<Packed> pack(const PackageReference& source) {
  Packer packer(source, {});
  std::vector<Packed> packed = packer.run();
  for (const auto* names : {&source.carry, &source.leave}) {
    for (const std::string& name : *names) {
      if (packer.linked_names().contains(name) ||
          (names == &source.leave && is_runtime_library(name)))
        continue;
      throw LoadError(
          "cannot choose how " + name + " travels: " +
          (is_runtime_library(name)
               ? "a process can have only one copy of it. Take it off the list."
               : source.path + " links no library of that name. Use the name that ldd shows."));
    }
  }
  return packed;
}

std::vector<fs::path> split_search_path(std::string_view list) {
  Folders folders;
  while (!list.empty()) {
    const std::string_view folder = list.substr(0, list.find(':'));
    if (!folder.empty()) folders.emplace_back(folder);
    list.remove_prefix(std::min(list.size(), folder.size() + 1));
  }
  return folders;
}

}  // namespace ironpickle::internal
