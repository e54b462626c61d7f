#include "plugins/elf_rewrite.hpp"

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
std::uint64_t append_strings(std::string& file, const ElfFile& library,
                             const std::string& strings) {
  std::vector<Elf64_Phdr> segments = library.segments();
  const auto last = std::find_if(segments.rbegin(), segments.rend(),
                                 [](const auto& s) { return s.p_type == PT_LOAD; });
  const std::uint64_t address = round_up(last->p_vaddr + last->p_memsz, largest_page);
  const std::uint64_t offset = round_up(file.size(), largest_page);
  const std::uint64_t table_size = (segments.size() + 1) * sizeof(Elf64_Phdr);
  const std::uint64_t size = table_size + strings.size();
  segments.push_back({PT_LOAD, PF_R, offset, address, address, size, size, page_size()});

  file.resize(offset + table_size);
  for (std::size_t i = 0; i != segments.size(); ++i) {
    if (segments[i].p_type == PT_PHDR)
      segments[i] = {PT_PHDR, PF_R, offset, address, address, table_size, table_size, 8};
    put(file, offset + (i * sizeof(Elf64_Phdr)), segments[i]);
  }
  file += strings;

  auto header = library.read<Elf64_Ehdr>(0);
  header.e_phoff = offset;
  header.e_phnum = static_cast<Elf64_Half>(segments.size());
  put(file, 0, header);
  return address + table_size;
}

}  // namespace

std::string isolate(const ElfFile& library, const Links& links) {
  std::string file(library.bytes());
  for (auto [offset, symbol] : library.symbols()) {
    if (ELF64_ST_BIND(symbol.st_info) != STB_GNU_UNIQUE) continue;
    symbol.st_info =
        static_cast<unsigned char>(ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info)));
    put(file, offset, symbol);
  }

  std::string strings(library.string_table());
  std::map<std::string_view, std::uint32_t> renamed;
  for (const std::string_view needed : library.strings(DT_NEEDED)) {
    const auto link = links.find(needed);
    if (link == links.end()) continue;
    renamed.emplace(needed, static_cast<std::uint32_t>(strings.size()));
    strings += link->second + '\0';
  }
  for (VersionNeed& need : library.versions_needed()) {
    if (renamed.contains(need.library)) need.entry.value.vn_file = renamed.at(need.library);
    put(file, need.entry.offset, need.entry.value);
  }

  const std::uint64_t new_strings = renamed.empty() ? 0 : append_strings(file, library, strings);
  for (auto [offset, entry] : library.dynamic()) {
    if (entry.d_tag == DT_SONAME || entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH)
      entry.d_tag = ignored_tag;
    if (entry.d_tag == DT_STRTAB && new_strings != 0) entry.d_un.d_ptr = new_strings;
    if (entry.d_tag == DT_STRSZ) entry.d_un.d_val = strings.size();
    if (entry.d_tag == DT_NEEDED) {
      if (const auto name = renamed.find(library.string_at(entry.d_un.d_val));
          name != renamed.end())
        entry.d_un.d_val = name->second;
    }
    put(file, offset, entry);
  }
  return file;
}

}  // namespace ironpickle::internal
