#include "plugins/probe.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <span>

#include "core/system/memory.hpp"
#include "plugins/cache.hpp"
#include "plugins/elf/elf_file.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

/// A new folder, which is removed with its contents. Its path is empty if it could not be made.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent) {
    std::string name = parent / "ironpickle-probe-XXXXXX";
    if (parent.is_absolute() && mkdtemp(name.data()) != nullptr) path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    if (!path_.empty()) fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

std::string probe_file(const std::string& run_path, const std::string& needed) {
  struct Layout {
    Elf64_Ehdr header;
    std::array<Elf64_Phdr, 3> segments;
    std::array<Elf64_Dyn, 6> dynamic;
    Elf64_Sym no_symbol;
  } file{};
  const std::string strings = '\0' + run_path + '\0' + needed + '\0';
  const std::uint64_t size = sizeof(file) + strings.size();
  constexpr std::uint64_t table = offsetof(Layout, dynamic);

  file.header = own_elf_header();
  file.header.e_type = ET_DYN;
  file.header.e_phoff = offsetof(Layout, segments);
  file.header.e_phnum = file.segments.size();
  file.header.e_entry = file.header.e_shoff = file.header.e_shnum = file.header.e_shstrndx = 0;
  // Without the third, the dynamic loader would make every stack executable.
  file.segments = {{{PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, page_size()},
                    {PT_DYNAMIC, PF_R | PF_W, table, table, table, sizeof(file.dynamic),
                     sizeof(file.dynamic), 8},
                    {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}}};
  file.dynamic = {{{DT_STRTAB, {sizeof(file)}},
                   {DT_STRSZ, {strings.size()}},
                   {DT_SYMTAB, {offsetof(Layout, no_symbol)}},
                   {run_path.empty() ? DT_NULL : DT_RUNPATH, {1}},
                   {needed.empty() ? DT_NULL : DT_NEEDED, {run_path.size() + 2}},
                   {DT_NULL, {0}}}};
  return std::string(reinterpret_cast<const char*>(&file), sizeof(file)) + strings;
}

/// The dynamic loader's answer to a probe: the folders that it would search, or its error.
struct Answer {
  Folders folders;
  std::string error;
};

Answer answer_to(const std::string& path) {
  const std::unique_ptr<void, void (*)(void*)> probe(dlopen(path.c_str(), RTLD_LAZY),
                                                     [](void* handle) { dlclose(handle); });
  Dl_serinfo size{};
  if (!probe || dlinfo(probe.get(), RTLD_DI_SERINFOSIZE, &size) != 0) {
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own.
    return {{}, reason != nullptr ? reason : path};
  }
  std::vector<Dl_serinfo> list((size.dls_size / sizeof(size)) + 1, size);
  dlinfo(probe.get(), RTLD_DI_SERINFO, list.data());
  const Dl_serpath* entries = list.front().dls_serpath;
  Answer answer;
  for (std::size_t i = 0; i != size.dls_cnt; ++i) answer.folders.emplace_back(entries[i].dls_name);
  return answer;
}

/// A probe that needs a library must have a run path.
Answer ask(const std::string& run_path, const std::string& needed = "") {
  const std::string bytes = probe_file(run_path, needed);
  std::string failure;
  try {
    const Descriptor file = make_memory_file("ironpickle");
    fill_and_seal(file, bytes);
    const std::string path = file.path();
    Answer answer = answer_to(path);
    if (!answer.error.starts_with(path)) return answer;
    failure = answer.error;
  } catch (const LoadError& error) {
    failure = error.what();
  }
  const ScratchFolder scratch(cache_folder().value_or(""));
  if (const std::string path = scratch.path() / "probe.so";
      !scratch.path().empty() && store_in_cache(path, bytes)) {
    Answer answer = answer_to(path);
    if (!answer.error.starts_with(path)) return answer;
  }
  throw LoadError("cannot load a library from the cache or from memory (" + failure +
                  "). Set XDG_CACHE_HOME to a folder of yours from which programs can run.");
}

}  // namespace

LoaderPaths ask_loader_paths() {
  // The answer is LD_LIBRARY_PATH, these three marks, and the system's folders. Nothing is opened.
  const std::string mark = "/ironpickle-probe/";
  LoaderPaths paths;
  Folders* part = &paths.environment;
  const Answer answer = ask(mark + "0:" + mark + "1$LIB:" + mark + "2$PLATFORM");
  for (const fs::path& folder : answer.folders) {
    const std::string& text = folder.native();
    if (!text.starts_with(mark)) {
      part->push_back(folder);
      continue;
    }
    part = &paths.system;
    if (text[mark.size()] == '1') paths.lib = text.substr(mark.size() + 1);
    if (text[mark.size()] == '2') paths.platform = text.substr(mark.size() + 1);
  }
  // With no run path, the executable's comes before those two lists.
  paths.executable = ask("").folders;
  paths.executable.resize(
      paths.executable.size() -
      std::min(paths.executable.size(), paths.environment.size() + paths.system.size()));
  return paths;
}

std::optional<std::string> ask_preferred_subfolder(const std::vector<std::string>& subfolders) {
  // Each subfolder gets an empty file. The loader stops at the first that it meets, and names it.
  std::error_code error;
  for (const fs::path& parent : {fs::temp_directory_path(error), cache_folder().value_or("")}) {
    const ScratchFolder scratch(parent);
    const std::string& root = scratch.path().native();
    if (root.empty() || root.find_first_of(":$") != std::string::npos) continue;
    const fs::path name = scratch.path().filename();
    for (const std::string& subfolder : subfolders) {
      fs::create_directories(scratch.path() / subfolder, error);
      const Descriptor empty(
          ::open((scratch.path() / subfolder / name).c_str(), O_CREAT | O_CLOEXEC, S_IRUSR));
    }
    const std::string refusal = ask(root, name).error;
    for (const std::string& subfolder : subfolders) {
      if (refusal.starts_with((scratch.path() / subfolder / name).native())) return subfolder;
    }
    break;
  }
  return std::nullopt;
}

bool is_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

std::string running_file(const std::string& name) {
  void* handle = name.empty() ? nullptr : dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return "";
  const link_map* loaded = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  const auto address = reinterpret_cast<std::uintptr_t>(loaded->l_ld);
  dlclose(handle);

  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* dash = nullptr;
    const std::uintptr_t start = std::strtoull(line.c_str(), &dash, 16);
    const std::uintptr_t end = std::strtoull(dash + 1, nullptr, 16);
    if (start <= address && address < end)
      return line.substr(std::min(line.find('/'), line.size()));
  }
  return "";
}

std::vector<std::pair<std::string, std::vector<std::string>>> loaded_libraries() {
  decltype(loaded_libraries()) all;
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
    auto& links = static_cast<decltype(all)*>(list)->emplace_back(library->dlpi_name, 0).second;
    for (const Elf64_Phdr& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const std::span entries(
          reinterpret_cast<const Elf64_Dyn*>(library->dlpi_addr + segment.p_vaddr),
          segment.p_memsz / sizeof(Elf64_Dyn));
      const auto table = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
      if (table == entries.end()) continue;
      // The loader makes this an address only where it may write to the table.
      const std::uintptr_t strings =
          table->d_un.d_ptr + (table->d_un.d_ptr < library->dlpi_addr ? library->dlpi_addr : 0);
      for (const Elf64_Dyn& entry : entries) {
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_NEEDED)
          links.emplace_back(reinterpret_cast<const char*>(strings + entry.d_un.d_val));
      }
    }
    return 0;
  };
  dl_iterate_phdr(add, &all);
  return all;
}

std::uint64_t library_loads() {
  std::uint64_t count = 0;
  const auto read = [](dl_phdr_info* first, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

}  // namespace ironpickle::internal
