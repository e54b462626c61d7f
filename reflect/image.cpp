#include "reflect/image.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <span>
#include <sstream>
#include <string_view>

#include "reflect/elf_note.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ironpickle::internal {
namespace {

struct Image {
  std::uintptr_t address = 0;
  std::uintptr_t base = 0;
  const char* path = "";
  std::span<const Elf64_Phdr> segments{};

  std::string_view contents(const Elf64_Phdr& segment) const {
    return {reinterpret_cast<const char*>(base + segment.p_vaddr), segment.p_filesz};
  }
};

Image find_image(const void* address) {
  Image image{.address = reinterpret_cast<std::uintptr_t>(address)};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
        Image& wanted = *static_cast<Image*>(context);
        const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
        for (const Elf64_Phdr& segment : segments) {
          if (segment.p_type != PT_LOAD ||
              wanted.address - info->dlpi_addr - segment.p_vaddr >= segment.p_memsz)
            continue;
          wanted = {wanted.address, info->dlpi_addr, info->dlpi_name, segments};
          return 1;
        }
        return 0;
      },
      &image);
  return image;
}

/// Some linkers put the ELF header in the code's segment. This undoes what
/// plugins/elf/elf_rewrite.cpp has done to it for a last segment that only this machine's copy has.
void restore_header(std::string& first, const Elf64_Phdr& last) {
  Elf64_Ehdr header{};
  if (last.p_type != PT_LOAD || last.p_paddr == last.p_vaddr || first.size() < sizeof(header))
    return;
  std::memcpy(&header, first.data(), sizeof(header));
  header.e_phoff = last.p_paddr;
  --header.e_phnum;
  std::memcpy(first.data(), &header, sizeof(header));
}

/// A hash of the linker's build id or, if there is none, of the code and the constants.
std::uint64_t build_of(const Image& image) {
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_NOTE) continue;
    if (const auto id =
            find_note(image.contents(segment), segment.p_align, "GNU", NT_GNU_BUILD_ID)) {
      return XXH3_64bits(id->data(), id->size());
    }
  }
  std::uint64_t hash = 0;
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Leaves out what plugins/elf/elf_rewrite.cpp changes in a plugin's copy: the headers, and a
    // last segment that holds this machine's paths.
    if ((segment.p_offset == 0 && (segment.p_flags & PF_X) == 0) ||
        &segment == &image.segments.back())
      continue;
    std::string contents(image.contents(segment));
    if (segment.p_offset == 0) restore_header(contents, image.segments.back());
    hash = XXH3_64bits_withSeed(contents.data(), contents.size(), hash);
  }
  return hash;
}

}  // namespace

const void* image_of(const void* address) { return find_image(address).segments.data(); }

std::string image_path(const void* address) {
  const Image image = find_image(address);
  return *image.path != '\0' ? image.path : "the executable";
}

std::string_view plugin_name_at(const void* address) {
  constexpr std::uint32_t manifest_type = 1;
  constexpr std::size_t before_name = 2 * sizeof(std::uint32_t);
  const Image image = find_image(address);
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_NOTE || *image.path == '\0') continue;
    const auto note =
        find_note(image.contents(segment), segment.p_align, "ironpickle", manifest_type);
    if (note && note->size() > before_name)
      return note->substr(before_name, note->find('\0', before_name) - before_name);
  }
  return {};
}

bool is_plugin_loaded_as(std::string_view path) {
  std::pair<std::string_view, const void*> wanted{path, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
        auto& [name, headers] = *static_cast<decltype(wanted)*>(context);
        if (name == info->dlpi_name) headers = info->dlpi_phdr;
        return 0;
      },
      &wanted);
  return !plugin_name_at(wanted.second).empty();
}

void keep_loaded(const void* address) {
  const Image image = find_image(address);
  if (*image.path != '\0') dlopen(image.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

std::string place_in_build(const void* address) {
  const Image image = find_image(address);
  std::ostringstream place;
  place << std::hex << build_of(image) << '+' << (image.address - image.base);
  return place.str();
}

}  // namespace ironpickle::internal
