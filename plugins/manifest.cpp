#include "plugins/manifest.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "core/system/file.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "plugins/compiler_flags.hpp"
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

void check_runtime(const ElfFile& library) {
  check_sanitizers(library);
  for (const VersionNeed& need : library.versions_needed()) {
    const std::string name(need.library);
    const std::optional<std::string> bytes =
        is_runtime_library(name) ? read_loaded(name) : std::nullopt;
    if (!bytes) continue;  // The dynamic loader checks the others, also before any code runs.
    const std::vector<std::string_view> defined = ElfFile(*bytes, name).versions_defined();
    for (const std::string_view version : need.versions) {
      if (std::find(defined.begin(), defined.end(), version) != defined.end()) continue;
      throw IncompatibleError(
          library.label() + " needs " + quote(version) + " of " + name +
          ", which is newer than the one "
          "in this process. Build it on a system as old as this one, or upgrade this one.");
    }
  }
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
