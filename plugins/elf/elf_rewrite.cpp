#include "plugins/elf/elf_rewrite.hpp"

#include <algorithm>

#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

/// A tag that the dynamic loader ignores.
constexpr std::int64_t ignored_tag = DT_CHECKSUM;
/// The largest page size of the processors that Linux runs on.
constexpr std::size_t largest_page = std::size_t{64} << 10U;

template <class T>
void put(std::string& file, std::size_t offset, const T& value) {
  std::memcpy(&file[offset], &value, sizeof(T));
}

/// The string table cannot grow in place, and neither can the table of segments. So this appends
/// one segment that holds a new table of segments and then the new strings, whose address it
/// returns.
///
/// If other machines' copies have no such segment, reflect/image.cpp must see through it to know
/// the build. The segment's physical address, which nothing else reads, then has the old table's
/// offset.
std::uint64_t append_strings(std::string& file, const ElfFile& library, const std::string& strings,
                             bool only_here) {
  std::vector<Elf64_Phdr> segments = library.segments();
  const auto last = std::find_if(segments.rbegin(), segments.rend(),
                                 [](const auto& s) { return s.p_type == PT_LOAD; });
  const std::uint64_t address = round_up(last->p_vaddr + last->p_memsz, largest_page);
  const std::uint64_t offset = round_up(file.size(), largest_page);
  const std::uint64_t table_size = (segments.size() + 1) * sizeof(Elf64_Phdr);
  const std::uint64_t size = table_size + strings.size();
  auto header = library.read<Elf64_Ehdr>(0);
  segments.push_back({PT_LOAD, PF_R, offset, address, only_here ? header.e_phoff : address, size,
                      size, page_size()});

  file.resize(offset + table_size);
  for (std::size_t i = 0; i != segments.size(); ++i) {
    if (segments[i].p_type == PT_PHDR)
      segments[i] = {PT_PHDR, PF_R, offset, address, address, table_size, table_size, 8};
    put(file, offset + (i * sizeof(Elf64_Phdr)), segments[i]);
  }
  file += strings;

  header.e_phoff = offset;
  header.e_phnum = static_cast<Elf64_Half>(segments.size());
  put(file, 0, header);
  return address + table_size;
}

/// Linkers leave a few empty entries after the one that ends the dynamic table.
std::optional<std::size_t> spare_dynamic_entry(const ElfFile& library) {
  const std::size_t used = library.dynamic().size() * sizeof(Elf64_Dyn);
  for (const Elf64_Phdr& segment : library.segments()) {
    if (segment.p_type == PT_DYNAMIC && used + (2 * sizeof(Elf64_Dyn)) <= segment.p_filesz)
      return segment.p_offset + used;
  }
  return std::nullopt;
}

}  // namespace

std::string isolate(const ElfFile& library, const Edits& edits) {
  std::string file(library.bytes());
  for (auto [offset, symbol] : library.symbols()) {
    if (ELF64_ST_BIND(symbol.st_info) != STB_GNU_UNIQUE) continue;
    symbol.st_info =
        static_cast<unsigned char>(ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info)));
    put(file, offset, symbol);
  }

  std::string strings(library.string_table());
  const auto add = [&](const std::string& text) {
    strings += text + '\0';
    return static_cast<std::uint32_t>(strings.size() - text.size() - 1);
  };
  std::map<std::string_view, std::uint32_t> renamed;
  for (const Links* links : {&edits.carried, &edits.others}) {
    for (const std::string_view needed : library.strings(DT_NEEDED)) {
      if (const auto link = links->find(needed); link != links->end())
        renamed.emplace(needed, add(link->second));
    }
  }
  for (VersionNeed& need : library.versions_needed()) {
    if (renamed.contains(need.library)) need.entry.value.vn_file = renamed.at(need.library);
    put(file, need.entry.offset, need.entry.value);
  }

  std::vector<Placed<Elf64_Dyn>> dynamic = library.dynamic();
  if (const auto spare = spare_dynamic_entry(library);
      spare && !edits.soname.empty() && library.strings(DT_SONAME).empty()) {
    dynamic.push_back({*spare, {DT_SONAME, {0}}});
    dynamic.push_back({*spare + sizeof(Elf64_Dyn), {DT_NULL, {0}}});
  }
  for (auto& [offset, entry] : dynamic) {
    const std::int64_t tag = entry.d_tag;
    if (tag == DT_NEEDED) {
      if (const auto name = renamed.find(library.string_at(entry.d_un.d_val));
          name != renamed.end())
        entry.d_un.d_val = name->second;
    } else if (tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH) {
      const std::string& text = tag == DT_SONAME ? edits.soname : edits.run_path;
      if (text.empty() || (tag != DT_SONAME && tag != library.run_path_tag())) {
        entry.d_tag = ignored_tag;
      } else if (text != library.string_at(entry.d_un.d_val)) {
        entry.d_un.d_val = add(text);
      }
    }
  }

  const std::uint64_t new_strings =
      strings.size() == library.string_table().size()
          ? 0
          : append_strings(file, library, strings, edits.carried.empty());
  for (auto [offset, entry] : dynamic) {
    if (entry.d_tag == DT_STRTAB && new_strings != 0) entry.d_un.d_ptr = new_strings;
    if (entry.d_tag == DT_STRSZ) entry.d_un.d_val = strings.size();
    put(file, offset, entry);
  }
  return file;
}

}  // namespace ironpickle::internal
