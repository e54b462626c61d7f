#include "plugins/elf/elf_file.hpp"

#include <algorithm>
#include <bit>

#include "ironpickle/reflect/error.hpp"
#include "reflect/elf_note.hpp"

/// The linker's name for the ELF header of the image that mentions it.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr
    __ehdr_start;  // NOLINT(*-reserved-identifier, *-identifier-naming)

namespace ironpickle::internal {
namespace {

/// Far above any real library, and low enough that sums of addresses cannot overflow.
constexpr std::uint64_t address_limit = std::uint64_t{1} << 40U;
constexpr std::size_t most_versions = 4096;
constexpr std::uint64_t smallest_page = 4096;

bool has_our_layout(const Elf64_Ehdr& header) {
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB;
}

bool fits(std::uint64_t offset, std::uint64_t size, std::uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

}  // namespace

const Elf64_Ehdr& own_elf_header() { return __ehdr_start; }

bool is_for(const Elf64_Ehdr& header, unsigned machine) {
  return has_our_layout(header) && header.e_machine == machine;
}

std::string architecture_name(unsigned machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_AARCH64:
      return "AArch64";
    default:
      return "ELF machine " + std::to_string(machine);
  }
}

ElfFile::ElfFile(std::string_view bytes, std::string label)
    : bytes_(bytes), label_(std::move(label)) {
  read_header();
  read_dynamic();
  symbol_count_ = count_symbols();
  const std::size_t used =
      std::max(check_relocations(DT_RELA, DT_RELASZ), check_relocations(DT_JMPREL, DT_PLTRELSZ));
  if (symbol_count_ == 0) symbol_count_ = used;
  check_symbols();
  versions_needed();
  versions_defined();
}

std::string_view ElfFile::section(std::string_view name) const {
  const auto header = read<Elf64_Ehdr>(0);
  if (header.e_shstrndx >= header.e_shnum ||
      !fits(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), bytes_.size()))
    return {};
  const auto row = [&](std::size_t index) {
    return read<Elf64_Shdr>(header.e_shoff + (index * sizeof(Elf64_Shdr)));
  };
  const auto contents = [&](const Elf64_Shdr& one) {
    return fits(one.sh_offset, one.sh_size, bytes_.size())
               ? bytes_.substr(one.sh_offset, one.sh_size)
               : std::string_view();
  };
  const std::string_view names = contents(row(header.e_shstrndx));
  for (std::size_t i = 0; i != header.e_shnum; ++i) {
    const std::string_view own =
        names.substr(std::min<std::size_t>(row(i).sh_name, names.size()), name.size() + 1);
    if (own.starts_with(name) && own.substr(name.size()).starts_with('\0')) return contents(row(i));
  }
  return {};
}

void ElfFile::require(bool condition, const char* fault) const {
  if (!condition)
    throw CorruptError(label_ + " is a damaged library: " + fault + ". Build or copy it again.");
}

void ElfFile::read_header() {
  if (!bytes_.starts_with(ELFMAG)) {
    throw CorruptError(label_ +
                       " is not a plugin: it is no shared library. Pass the .so file that "
                       "ironpickle_add_plugin built.");
  }
  const auto header = read<Elf64_Ehdr>(0);
  if (!has_our_layout(header)) {
    throw IncompatibleError(label_ +
                            " was built for a 32-bit or big-endian processor, and this process "
                            "runs on " +
                            architecture_name(__ehdr_start.e_machine) +
                            ". Build it for this machine.");
  }
  if (header.e_type != ET_DYN)
    throw CorruptError(
        label_ + " is not a plugin: it is not linked as a shared library. Link it with -shared.");
  require(header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phnum < 1024,
          "its header is malformed");
  require(fits(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize, bytes_.size()),
          "it is cut short");

  std::uint64_t loaded_up_to = 0;
  for (std::size_t i = 0; i != header.e_phnum; ++i) {
    const auto segment = read<Elf64_Phdr>(header.e_phoff + (i * sizeof(Elf64_Phdr)));
    segments_.push_back(segment);
    require(fits(segment.p_offset, segment.p_filesz, bytes_.size()), "it is cut short");
    if (segment.p_type != PT_LOAD) continue;
    require(segment.p_filesz <= segment.p_memsz &&
                fits(segment.p_vaddr, segment.p_memsz, address_limit) &&
                segment.p_vaddr >= loaded_up_to &&
                (segment.p_vaddr - segment.p_offset) % smallest_page == 0,
            "a segment is malformed");
    loaded_up_to = segment.p_vaddr + segment.p_memsz;
  }
  for (const Elf64_Phdr& segment : segments_) {
    const bool read_by_loader = segment.p_type == PT_DYNAMIC || segment.p_type == PT_TLS ||
                                segment.p_type == PT_NOTE || segment.p_type == PT_GNU_EH_FRAME ||
                                segment.p_type == PT_PHDR;
    require(!read_by_loader || segment.p_filesz == 0 ||
                offset_of(segment.p_vaddr, segment.p_filesz) == segment.p_offset,
            "a segment is not where it is loaded");
  }
}

void ElfFile::read_dynamic() {
  const auto is_dynamic = [](const Elf64_Phdr& segment) { return segment.p_type == PT_DYNAMIC; };
  require(std::count_if(segments_.begin(), segments_.end(), is_dynamic) == 1,
          "it has no dynamic table");
  const Elf64_Phdr& table = *std::find_if(segments_.begin(), segments_.end(), is_dynamic);
  for (std::uint64_t done = 0;; done += sizeof(Elf64_Dyn)) {
    require(done + sizeof(Elf64_Dyn) <= table.p_filesz && dynamic_.size() < 4096,
            "its dynamic table has no end");
    const auto entry = at<Elf64_Dyn>(table.p_vaddr + done);
    if (entry.value.d_tag == DT_NULL) break;
    dynamic_.push_back(entry);
  }

  const std::uint64_t size = value_of(DT_STRSZ).value_or(0);
  strings_ = bytes_.substr(offset_of(value_of(DT_STRTAB).value_or(address_limit), size), size);
  require(strings_.ends_with('\0'), "its string table has no end");
  for (const std::int64_t tag : {DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH}) strings(tag);
  for (const std::int64_t tag : {DT_INIT, DT_FINI}) {
    if (const auto code = value_of(tag))
      require(is_mapped(*code, 1, PF_X), "an initialiser is outside its code");
  }
  for (const auto& [tag, size_tag] :
       {std::pair{DT_INIT_ARRAY, DT_INIT_ARRAYSZ}, {DT_FINI_ARRAY, DT_FINI_ARRAYSZ}}) {
    if (const auto list = value_of(tag))
      offset_of(*list, value_of(size_tag).value_or(address_limit));
  }
  require(value_of(DT_RELAENT).value_or(sizeof(Elf64_Rela)) == sizeof(Elf64_Rela) &&
              value_of(DT_PLTREL).value_or(DT_RELA) == DT_RELA,
          "its relocations have an unknown form");
}

std::size_t ElfFile::count_symbols() const {
  const auto word = [&](std::uint64_t address) -> std::uint64_t {
    return at<std::uint32_t>(address).value;
  };
  const auto table = value_of(DT_GNU_HASH);
  if (!table) return word(value_of(DT_HASH).value_or(address_limit) + 4);

  const std::uint64_t bucket_count = word(*table);
  const std::uint64_t first_hashed = word(*table + 4);
  require(std::has_single_bit(word(*table + 8)), "its hash table is malformed");
  const std::uint64_t buckets = *table + 16 + (8 * word(*table + 8));
  std::uint64_t last = 0;
  for (std::uint64_t i = 0; i != bucket_count; ++i) {
    const std::uint64_t start = word(buckets + (4 * i));
    require(start == 0 || start >= first_hashed, "its hash table is malformed");
    last = std::max(last, start);
  }
  if (last == 0) return 0;  // It defines nothing, and the table does not say how much it uses.
  while (word(buckets + (4 * (bucket_count + last - first_hashed))) % 2 == 0) ++last;
  return last + 1;
}

std::vector<Placed<Elf64_Sym>> ElfFile::symbols() const {
  std::vector<Placed<Elf64_Sym>> all;
  const std::uint64_t table = value_of(DT_SYMTAB).value_or(address_limit);
  for (std::size_t i = 0; i != symbol_count_; ++i)
    all.push_back(at<Elf64_Sym>(table + (i * sizeof(Elf64_Sym))));
  return all;
}

void ElfFile::check_symbols() const {
  for (const auto& symbol : symbols())
    require(symbol.value.st_name < strings_.size(), "a symbol has no name");
  if (const auto versions = value_of(DT_VERSYM))
    offset_of(*versions, symbol_count_ * sizeof(Elf64_Versym));
}

std::size_t ElfFile::check_relocations(std::int64_t address_tag, std::int64_t size_tag) {
  const auto table = value_of(address_tag);
  if (!table) return 0;
  std::size_t used = 0;
  const std::uint64_t size = value_of(size_tag).value_or(address_limit);
  const std::uint64_t start = offset_of(*table, size);
  const std::uint32_t flags = value_of(DT_TEXTREL) ? 0 : PF_W;
  const std::uint64_t symbols = value_of(DT_SYMTAB).value_or(address_limit);
  for (std::uint64_t done = 0; done < size; done += sizeof(Elf64_Rela)) {
    const auto relocation = read<Elf64_Rela>(start + done);
    const std::uint64_t type = ELF64_R_TYPE(relocation.r_info);
    if (type == 0) continue;
    has_thread_offsets_ |= type == R_X86_64_TPOFF64 || type == R_AARCH64_TLS_TPREL;
    const std::uint64_t symbol = ELF64_R_SYM(relocation.r_info);
    require(
        is_mapped(relocation.r_offset, sizeof(std::uint64_t), flags) &&
            (symbol_count_ == 0 || symbol < symbol_count_) &&
            at<Elf64_Sym>(symbols + (symbol * sizeof(Elf64_Sym))).value.st_name < strings_.size(),
        "a relocation points outside it");
    used = std::max(used, symbol + 1);
  }
  return used;
}

std::vector<VersionNeed> ElfFile::versions_needed() const {
  std::vector<VersionNeed> needs;
  std::size_t total = 0;
  const std::vector<std::string_view> linked = strings(DT_NEEDED);
  for (auto address = value_of(DT_VERNEED); address;) {
    VersionNeed& need = needs.emplace_back(VersionNeed{at<Elf64_Verneed>(*address), {}, {}});
    need.library = string_at(need.entry.value.vn_file);
    require(std::count(linked.begin(), linked.end(), need.library) != 0,
            "it needs versions of a library that it does not link");
    for (std::uint64_t place = *address + need.entry.value.vn_aux;;) {
      const Elf64_Vernaux version = at<Elf64_Vernaux>(place).value;
      require(++total < most_versions, "its version table has no end");
      const std::string_view name = string_at(version.vna_name);
      if ((version.vna_flags & VER_FLG_WEAK) == 0) need.versions.push_back(name);
      if (version.vna_next == 0) break;
      place += version.vna_next;
    }
    address = need.entry.value.vn_next != 0 ? std::optional(*address + need.entry.value.vn_next)
                                            : std::nullopt;
  }
  return needs;
}

std::vector<std::string_view> ElfFile::versions_defined() const {
  std::vector<std::string_view> names;
  for (auto address = value_of(DT_VERDEF); address;) {
    const Elf64_Verdef definition = at<Elf64_Verdef>(*address).value;
    require(names.size() < most_versions, "its version table has no end");
    names.push_back(string_at(at<Elf64_Verdaux>(*address + definition.vd_aux).value.vda_name));
    address = definition.vd_next != 0 ? std::optional(*address + definition.vd_next) : std::nullopt;
  }
  return names;
}

std::string_view ElfFile::string_at(std::uint64_t offset) const {
  require(offset < strings_.size(), "a name is outside its string table");
  return strings_.substr(offset, strings_.find('\0', offset) - offset);
}

std::vector<std::string_view> ElfFile::strings(std::int64_t tag) const {
  std::vector<std::string_view> found;
  for (const auto& entry : dynamic_) {
    if (entry.value.d_tag == tag) found.push_back(string_at(entry.value.d_un.d_val));
  }
  return found;
}

std::string_view ElfFile::string(std::int64_t tag) const {
  const std::optional<std::uint64_t> offset = value_of(tag);
  return offset ? string_at(*offset) : "";
}

bool ElfFile::has_static_tls() const {
  // Not every linker sets the flag.
  return (has_thread_offsets_ || (value_of(DT_FLAGS).value_or(0) & DF_STATIC_TLS) != 0) &&
         std::any_of(segments_.begin(), segments_.end(),
                     [](const Elf64_Phdr& segment) { return segment.p_type == PT_TLS; });
}

bool ElfFile::calls_dlopen() const {
  return std::ranges::any_of(symbols(), [&](const Placed<Elf64_Sym>& symbol) {
    const std::string_view name = string_at(symbol.value.st_name);
    return name == "dlopen" || name == "dlmopen";
  });
}

std::vector<std::string_view> ElfFile::notes(std::string_view owner, std::uint32_t type) const {
  std::vector<std::string_view> found;
  std::size_t searched = 0;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    searched += segment.p_filesz;
    require(searched <= bytes_.size(), "its notes overlap");
    std::string_view rest = bytes_.substr(segment.p_offset, segment.p_filesz);
    while (const auto one = take_note(rest, segment.p_align, owner, type)) found.push_back(*one);
  }
  return found;
}

std::optional<std::string_view> ElfFile::note(std::string_view owner, std::uint32_t type) const {
  const std::vector<std::string_view> all = notes(owner, type);
  return all.empty() ? std::nullopt : std::optional(all[0]);
}

std::optional<std::uint64_t> ElfFile::value_of(std::int64_t tag) const {
  // Of two entries with one tag, the dynamic loader uses the last.
  const auto found = std::find_if(dynamic_.rbegin(), dynamic_.rend(),
                                  [&](const auto& entry) { return entry.value.d_tag == tag; });
  return found != dynamic_.rend() ? std::optional(found->value.d_un.d_val) : std::nullopt;
}

bool ElfFile::is_mapped(std::uint64_t address, std::uint64_t size, std::uint32_t flags) const {
  return std::any_of(segments_.begin(), segments_.end(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           fits(address - segment.p_vaddr, size, segment.p_memsz);
  });
}

std::uint64_t ElfFile::offset_of(std::uint64_t address, std::uint64_t size) const {
  const auto holder =
      std::find_if(segments_.begin(), segments_.end(), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD && (segment.p_flags & PF_R) != 0 &&
               fits(address - segment.p_vaddr, size, segment.p_filesz);
      });
  require(holder != segments_.end(), "a table is outside its segments");
  return holder->p_offset + (address - holder->p_vaddr);
}

}  // namespace ironpickle::internal
