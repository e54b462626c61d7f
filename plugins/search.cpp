#include "plugins/search.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "core/system/file.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

/// The size of `$NAME` or `${NAME}` at the start of the text, or zero.
std::size_t token_size(std::string_view text, const std::string& name) {
  if (text.starts_with("${" + name + "}")) return name.size() + 3;
  if (!text.starts_with("$" + name)) return 0;
  const auto next =
      static_cast<unsigned char>(text.size() > name.size() + 1 ? text[name.size() + 1] : '/');
  return std::isalnum(next) != 0 || next == '_' ? 0 : name.size() + 1;
}

/// An empty entry of a run path means the current folder.
std::vector<std::string> entries_of(std::string_view run_path) {
  std::vector<std::string> entries;
  for (std::size_t start = 0; !run_path.empty() && start <= run_path.size();) {
    const std::size_t end = std::min(run_path.find(':', start), run_path.size());
    entries.emplace_back(end != start ? run_path.substr(start, end - start) : ".");
    start = end + 1;
  }
  return entries;
}

/// Whether the dynamic loader would stop its search at this file, if only to report damage.
bool is_candidate(const fs::path& file, unsigned machine) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return false;
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  return opened && !(opened.read_all_at(0, std::as_writable_bytes(std::span(&header, 1))) &&
                     std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && !is_for(header, machine));
}

/// Before 2.37, glibc also searched nested subfolders with names such as these.
void add_legacy_subfolders(const fs::path& folder, const fs::path& inside, int depth,
                           std::vector<std::string>& subfolders) {
  for (const char* name :
       {"tls", "haswell", "xeon_phi", "avx512_1", "x86_64", "aarch64", "atomics"}) {
    std::error_code ignored;
    if (!fs::is_directory(folder / inside / name, ignored)) continue;
    subfolders.push_back(inside / name);
    if (depth > 1) add_legacy_subfolders(folder, inside / name, depth - 1, subfolders);
  }
}

std::optional<Found> find_in_folder(const std::string& name, const fs::path& folder,
                                    unsigned machine) {
  constexpr std::string_view levels = "glibc-hwcaps/";
  std::vector<std::string> subfolders;
  std::error_code error;
  for (const fs::directory_entry& level : fs::directory_iterator(folder / levels, error))
    subfolders.push_back(levels / level.path().filename());
  add_legacy_subfolders(folder, "", 4, subfolders);
  std::erase_if(subfolders,
                [&](const auto& one) { return !is_candidate(folder / one / name, machine); });
  std::sort(subfolders.begin(), subfolders.end());

  const std::optional<std::string> preferred =
      subfolders.empty() ? std::nullopt : ask_preferred_subfolder(subfolders);
  const bool has_general = is_candidate(folder / name, machine);
  if (!preferred && !has_general) return std::nullopt;

  Found found{folder / preferred.value_or("") / name, {}};
  // A later glibc would never choose a legacy subfolder, so that build may have to serve for all.
  if (has_general || !preferred.value().starts_with(levels))
    found.variants.push_back({"", has_general ? folder / name : found.file});
  for (const std::string& one : subfolders) {
    if (one.starts_with(levels) || (has_general && one == preferred))
      found.variants.push_back({one, folder / one / name});
  }
  return found;
}

std::optional<Found> find_in_folders(const std::string& name, const Folders& folders,
                                     unsigned machine) {
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (auto found = find_in_folder(name, fs::absolute(folder, ignored), machine)) return found;
  }
  return std::nullopt;
}

/// The folders in which ldconfig has seen a library of this name, for any architecture.
Folders cached_folders(std::string_view name) {
  struct Entry {
    std::uint32_t flags, name, path, unused;
    std::uint64_t cpu_features;
  };
  constexpr std::size_t count_offset = 20;
  constexpr std::size_t header_size = 48;
  const std::string file = try_read_file("/etc/ld.so.cache").value_or("");
  const std::string_view cache =
      std::string_view(file).substr(std::min(file.find("glibc-ld.so.cache1.1"), file.size()));
  if (cache.size() < header_size) return {};
  const auto text_at = [&](std::size_t offset) {
    return std::string_view(cache.data() + std::min(offset, cache.size()));
  };
  std::uint32_t count = 0;
  std::memcpy(&count, &cache[count_offset], sizeof(count));
  Folders folders;
  for (std::size_t i = 0; i != count && header_size + ((i + 1) * sizeof(Entry)) <= cache.size();
       ++i) {
    Entry entry{};
    std::memcpy(&entry, &cache[header_size + (i * sizeof(Entry))], sizeof(entry));
    if (entry.cpu_features == 0 && text_at(entry.name) == name)
      folders.push_back(fs::path(text_at(entry.path)).parent_path());
  }
  return folders;
}

Folders joined(std::initializer_list<Folders> lists) {
  Folders all;
  for (const Folders& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

const LoaderPaths& LibrarySearch::loader_paths() {
  if (!loader_paths_) loader_paths_ = ask_loader_paths();
  return *loader_paths_;
}

std::string LibrarySearch::expand(std::string_view text, const fs::path& origin) {
  std::string expanded;
  while (!text.empty()) {
    std::size_t size = 1;
    if (const std::size_t origin_size = token_size(text, "ORIGIN")) {
      expanded += origin.native();
      size = origin_size;
    } else if (const std::size_t lib_size = token_size(text, "LIB")) {
      expanded += loader_paths().lib;
      size = lib_size;
    } else if (const std::size_t platform_size = token_size(text, "PLATFORM")) {
      expanded += loader_paths().platform;
      size = platform_size;
    } else {
      expanded += text[0];
    }
    text.remove_prefix(size);
  }
  return expanded;
}

RunPath LibrarySearch::run_path(const ElfFile& library, const fs::path& origin,
                                const Folders& inherited) {
  Folders folders;
  for (const std::string& entry : entries_of(library.string(library.run_path_tag())))
    folders.emplace_back(expand(entry, origin));
  if (library.run_path_tag() == DT_RUNPATH) return {inherited, folders};
  return {joined({folders, inherited}), std::nullopt};
}

std::optional<Found> LibrarySearch::find(const std::string& name, const RunPath& run_path) {
  if (name.find('/') != std::string::npos)
    return Found{fs::absolute(name), {{"", fs::absolute(name)}}};
  if (auto found =
          run_path.own ? std::nullopt : find_in_folders(name, run_path.inherited, machine_))
    return found;

  const char* now = secure_getenv("LD_LIBRARY_PATH");
  std::optional<Found> found =
      find_in_folders(name,
                      joined({loader_paths().environment, run_path.own.value_or(Folders()),
                              split_search_path(now != nullptr ? now : "")}),
                      machine_);
  std::optional<Found> hosts =
      run_path.own ? std::nullopt : find_in_folders(name, loader_paths().executable, machine_);
  std::error_code ignored;
  if (!hosts || (found && fs::equivalent(found->file, hosts->file, ignored))) return found;
  hosts->belongs_to_host = true;
  return hosts;
}

std::optional<Found> LibrarySearch::find_in_system(const std::string& name) {
  // `make install` puts libraries in the last, and ldconfig may not have run since.
  return find_in_folders(
      name, joined({cached_folders(name), loader_paths().system, {"/usr/local/lib"}}), machine_);
}

std::string LibrarySearch::run_path_of_copy(const ElfFile& library, const fs::path& origin) {
  std::string kept;
  for (const std::string& entry : entries_of(library.string(library.run_path_tag()))) {
    std::string folder = expand(entry, origin.empty() ? "." : origin);
    if (origin.empty()) {
      std::error_code missing;
      if (!folder.starts_with('/')) continue;
      folder = fs::canonical(folder, missing);
      if (missing || !is_system_folder(folder)) continue;
    }
    // A run path has no way to write a colon.
    if (folder.find(':') == std::string::npos) kept += (kept.empty() ? "" : ":") + folder;
  }
  return kept;
}

bool is_system_folder(const fs::path& folder) {
  std::error_code ignored;
  const std::string real = fs::weakly_canonical(folder, ignored).string() + "/";
  return real.starts_with("/lib/") || real.starts_with("/lib64/") ||
         real.starts_with("/usr/lib/") || real.starts_with("/usr/lib64/");
}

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

Folders split_search_path(std::string_view list) {
  Folders folders;
  while (!list.empty()) {
    const std::string_view folder = list.substr(0, list.find(':'));
    if (!folder.empty()) folders.emplace_back(folder);
    list.remove_prefix(std::min(list.size(), folder.size() + 1));
  }
  return folders;
}

}  // namespace ironpickle::internal
