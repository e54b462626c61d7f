#include "plugins/manifest.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "core/system/file.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/compiler_flags.hpp"
#include "plugins/elf/needs.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::uint32_t manifest_note = 1;

struct ManifestHeader {
  std::uint32_t abi_version;
  std::uint32_t standard_library;
};

/// The file of a library that this process has loaded under that name.
std::optional<std::string> read_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  const link_map* loaded = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  std::optional<std::string> bytes = try_read_file(loaded->l_name);
  dlclose(handle);
  return bytes;
}

/// Of the versions that the process's runtime library does not define. The dynamic loader checks
/// any other library, also before any code runs.
std::string newest_missing(const VersionNeed& need) {
  // Reading libc and libstdc++ would be most of the cost of a small plugin's checks.
  thread_local std::map<std::string, std::vector<std::string>> defined;
  const std::string name(need.library);
  if (!defined.contains(name)) {
    const auto bytes = is_runtime_library(name) ? read_loaded(name) : std::nullopt;
    if (!bytes) return "";
    const std::vector<std::string_view> versions = ElfFile(*bytes, name).versions_defined();
    defined[name].assign(versions.begin(), versions.end());
  }
  std::string newest;
  for (const std::string_view version : need.versions) {
    if (std::ranges::count(defined[name], version) == 0 &&
        strverscmp(newest.c_str(), std::string(version).c_str()) < 0)
      newest = version;
  }
  return newest;
}

}  // namespace

std::optional<std::string> plugin_name(const ElfFile& library) {
  const std::optional<std::string_view> note = library.note("ironpickle", manifest_note);
  if (!note) return std::nullopt;
  ManifestHeader header{};
  if (note->size() <= sizeof(header) + 1 || !note->ends_with('\0')) {
    throw CorruptError(
        library.label() +
        " has a damaged manifest, or no name. Check its IRONPICKLE_PLUGIN, and build it again.");
  }
  std::memcpy(&header, note->data(), sizeof(header));
  if (header.abi_version == 0 || header.abi_version > IRONPICKLE_ABI_VERSION) {
    throw IncompatibleError(library.label() + " was built for plugin ABI " +
                            std::to_string(header.abi_version) + ", and this ironpickle has ABI " +
                            std::to_string(IRONPICKLE_ABI_VERSION) +
                            ". Upgrade ironpickle, or build the plugin against this one.");
  }
  check_standard_library(library, header.standard_library);
  const std::string_view name = note->substr(sizeof(header));
  return std::string(name.substr(0, name.find('\0')));
}

std::string unmet_needs(const ElfFile& library) {
  if (!library.is_for_us()) {
    return library.label() + " was built for " + architecture_name(library.machine()) +
           ", and this process runs on " + architecture_name(own_elf_header().e_machine);
  }
  std::string lacks;
  if (const InstructionSets needed = sets_needed_by(library); needed != 0) {
    for (const std::string& name : names_of_sets(needed & ~usable_sets(), library.machine()))
      lacks += (lacks.empty() ? "" : ", ") + name;
    if (!lacks.empty()) lacks += ", which this CPU lacks";
  }
  for (const VersionNeed& need : library.versions_needed()) {
    const std::string newest = newest_missing(need);
    if (newest.empty() || lacks.size() > 1024) continue;
    lacks += (lacks.empty() ? "" : ", and ") + quote(newest) + " of " + printable(need.library) +
             ", which is newer than the one in this process";
  }
  return lacks.empty() ? "" : library.label() + " needs " + lacks;
}

ClassLayouts layouts_in(const ElfFile& library) {
  ClassLayouts layouts;
  if (std::ranges::none_of(library.strings(DT_NEEDED), is_own_library) &&
      !library.note("ironpickle", manifest_note))
    return layouts;
  for (const Elf64_Phdr& segment : library.segments()) {
    if (segment.p_type == PT_LOAD)
      layouts.add_segment(library.bytes().substr(segment.p_offset, segment.p_filesz),
                          segment.p_vaddr, library.label());
  }
  return layouts;
}

std::string without_wheel_hash(std::string_view name) {
  constexpr std::size_t digits = 8;
  std::string_view stem = name.substr(0, name.find(".so"));
  const std::string_view ending = name.substr(stem.size());
  // A wheel that took the library from another wheel has added a second hash.
  while (stem.size() > digits && stem[stem.size() - digits - 1] == '-' &&
         stem.find_last_not_of("0123456789abcdef") == stem.size() - digits - 1)
    stem.remove_suffix(digits + 1);
  return std::string(stem).append(ending);
}

bool is_own_library(std::string_view name) {
  return without_wheel_hash(std::filesystem::path(name).filename().native()) ==
         "libironpickle.so.1";
}

bool is_runtime_library(std::string_view name) {
#if defined(_LIBCPP_VERSION)
  if (name.starts_with("libc++.so") || name.starts_with("libc++abi.so")) return true;
#endif
  constexpr std::array prefixes{"libc.so",      "libm.so",      "libdl.so",        "libpthread.so",
                                "librt.so",     "ld-linux",     "libgcc_s.so",     "libstdc++.so",
                                "libatomic.so", "libpython3",   "libasan.so",      "libubsan.so",
                                "libtsan.so",   "libclang_rt.", "libironpickle.so"};
  return is_own_library(name) ||
         std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace ironpickle::internal
